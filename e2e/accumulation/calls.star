"""Each function does one thing that a long run does over and over. TestNothingAccumulates calls it many times."""

# What is kept of a call shows in the heap sooner if the call has something large.
LARGE = "x" * 20000
MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}, "data": {"a": "b"}}
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "brief"}, "spec": {
    "terminationGracePeriodSeconds": 0,
    "containers": [{"name": "main", "image": "busybox", "command": ["sleep", "999"]}],
}}

def exec():
    pod.exec("bb", ["cat"], stdin = LARGE)

def exec_that_fails():
    catch(pod.exec, "bb", "exit 3")[1].kind

def resumable_exec():
    pod.exec("bb", ["true"], resumable = True)

def stream_that_is_waited_for():
    pod.stream("bb", ["cat"], stdin = LARGE).wait()

def stream_that_is_read():
    list(pod.stream("bb", ["cat"], stdin = LARGE))

def stream_that_is_closed():
    s = pod.stream("bb", ["cat"], stdin = True)
    s.write(LARGE + "ready")
    s.expect("ready")
    s.close()

def stream_that_fails():
    catch(pod.stream("bb", "cat; exit 3", stdin = LARGE).wait)[1].kind

def pipe():
    local.exec(["cat"], stdin = local.stream(["cat"], stdin = LARGE))

def process():
    started = pod.start("bb", ["echo", "done"], id = "once")
    list(pod.join("bb", "once").follow())
    started.discard()

def session():
    opened = pod.session("bb")
    pod.exec(opened, ["true"])
    opened.close()

def debug():
    k8s.create(POD)
    pod.wait("brief")
    pod.debug("brief", ["true"])
    pod.debug_session("brief").close()
    pod.evict("brief")
    k8s.wait("pod/brief", until = "deleted")

def watch_that_is_closed():
    pod.watch().close()

def watch_that_ends():
    _ = catch(lambda: list(k8s.watch("cm", timeout = "20ms")))  # the time may pass before it has begun

def watch_that_is_dropped():
    for _ in pod.watch():
        break

def logs_that_are_closed():
    pod.logs("bb")
    pod.follow("bb").close()

def logs_that_are_dropped():
    pod.follow("bb")

def forward():
    opened = pod.forward("bb", 80)
    catch(http.get, opened.url)[1].kind
    opened.close()

def requests():
    http.get(host.url)
    http.post(host.url, body = LARGE)
    http.request("PUT", host.url)

def files():
    pod.write("bb", "/tmp/file", LARGE)
    pod.read("bb", "/tmp/file")
    pod.download("bb", "/tmp/file", "file")
    pod.upload("bb", "file", "/tmp/file")

def reads():
    [pod.status("bb"), pod.list(), catch(pod.top), k8s.get("pod/bb"), k8s.list("cm"), k8s.events("pod/bb")]
    [k8s.can_i("get", "pods"), k8s.raw("/version"), k8s.secret("password", "key"), k8s.skip_wait("pod/brief", until = "gone")]

def writes():
    k8s.apply(MAP)
    k8s.patch("cm/map", {"data": {"c": "d"}})
    [k8s.diff(MAP), catch(k8s.scale, "deploy/absent", replicas = 1)]
    k8s.delete("cm/map")

def threads():
    parallel(scope, [lambda: defer(len, LARGE + "more")] * 2)

def clients():
    host.use_a_new_client()

def executors():
    host.use_a_new_executor()
