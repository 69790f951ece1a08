"""The sim module, as a test of a runbook uses it."""

def events(watch):
    return [(e.type, e.name) for e in watch]

def test_each_test_has_a_new_cluster_and_clock():
    assert.eq((pod.list(namespace = "*"), sim.commands(), time.now().unix), ([], [], 1893456000))
    sim.pod("left-behind")

def test_waiting_takes_its_time_on_the_clock():
    sim.pod("p")
    began = time.now()
    sleep("1h")
    pod.exec("p", ["sleep", "600"])
    assert.fails("timeout", pod.exec, "p", "while :; do :; done", timeout = "5s")
    assert.eq(int((time.now() - began).seconds), 4205)

def test_threads_always_run_in_one_order():
    sim.pod("p")
    order = []

    def work(i):
        sleep(1)
        order.append(i)
        pod.exec("p", ["echo", i])
        order.append(i)

    parallel(work, range(9))
    assert.eq(order, list(range(9)) * 2)
    assert.eq([c.text for c in sim.commands()], ["echo %d" % i for i in range(9)])

def test_programs():
    sim.pod("a", {"tier": "db"})
    sim.pod("b", shell = False)
    sim.program("psql", stdout = b"\xff'%s\\n\0", stderr = "slow\n", exit_code = 3, duration = "90s")
    sim.program("psql", 'read query; echo "$1 $query $PGUSER"', selector = {"tier": "db"})
    r = pod.exec("b", ["/usr/bin/psql"], check = False)
    assert.eq((r.stdout_bytes, r.stderr, r.exit_code), (b"\xff'%s\\n\0", "slow\n", 3))
    assert.eq(pod.exec("a", "psql -q | cat", stdin = "select\n", env = {"PGUSER": "me"}).stdout, "-q select me\n")
    first, second = sim.commands()
    assert.eq((first.pod, first.argv, first.exit_code), ("b", ["/usr/bin/psql"], 3))
    assert.eq((second.text, second.stdin, second.env, second.debug), ("psql -q | cat", "select\n", {"PGUSER": "me"}, False))

def test_a_basic_program_can_be_redefined():
    sim.pod("p")
    sim.program("cat", stdout = "mine")
    assert.eq(pod.exec("p", "cat /etc/hostname").stdout, "mine")

def test_an_unknown_program_says_how_to_define_it():
    sim.pod("p")
    assert.eq(assert.fails("exit", pod.exec, "p", "psql").result.exit_code, 127)
    assert.contains(assert.fails("exit", pod.exec, "p", ["psql"]).result.stderr, "sim.program")

def test_a_pod_waits_for_its_configuration():
    wants = [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "late", "key": "a"}}}]
    sim.add({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [
        {"name": name, "image": "a", "env": wants, "command": ["cat"], "stdin": True}
        for name in ("a", "b")
    ]}})
    sim.add([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}} for name in ["late"] + [str(n) for n in range(60)]])
    assert.eq(pod.status("p").status, "CreateContainerConfigError")
    sim.patch("cm/late", {"data": {"a": "b"}})
    sim.pod("another")
    assert.eq(pod.exec("p", "echo $A").stdout, "b\n")

def test_each_workload_gets_its_pods():
    def workload(kind, name, labels, **spec):
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
        return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": dict(spec, selector = {"matchLabels": labels}, template = template)}

    db = workload("StatefulSet", "db", {"app": "db"}, replicas = 2, volumeClaimTemplates = [{"metadata": {"name": "data"}}])
    db["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    sim.add([workload("Deployment", "canary", {"app": "web", "track": "canary"}), workload("Deployment", "web", {"app": "web"}), db])
    assert.eq([p.name for p in pod.list()], ["canary-0", "db-0", "db-1", "web-0"])
    assert.eq([p.name for p in pod.list("apps.kubernetes.io/pod-index=1")], ["db-1"])

def test_nothing_of_this_machine_is_in_reach():
    sim.pod("p")
    script = "echo /* /usr/bin/g* ~daemon; test -e /proc/self || echo no; cd /proc 2>/dev/null || pwd -P; command -v go || env"
    assert.eq(pod.exec("p", script).lines, [
        "/bin /dev /etc /root /tmp /usr /var /usr/bin/grep ~daemon",
        "no",
        "/",
        "HOME=/root",
        "HOSTNAME=p",
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    ])
    assert.fails("denied", pod.exec, "p", ["true"], stdout_file = "written")
    assert.fails("not_found", env.get, "PATH")

def test_a_cut_command_goes_on():
    sim.pod("p")
    sim.cut_exec(command = "migrate", at = "2s")
    pod.exec("p", ["true"])
    err = assert.fails("lost", pod.exec, "p", "echo begun; sleep 10; echo done >/migrate; exit 4")
    assert.eq((err.result.stdout, sim.commands()[-1].exit_code), ("begun\n", None))
    sleep(10)
    assert.eq((sim.commands()[-1].exit_code, pod.exec("p", "cat /migrate").stdout), (4, "done\n"))

def test_cuts_strike_so_many_times():
    sim.pod("p")
    sim.cut_exec("p", at = 0, times = 2)
    outcomes = [catch(pod.exec, "p", ["cat"], stdin = "x" * 1000000)[1] for _ in range(3)]
    assert.eq([err and err.kind for err in outcomes], ["lost", "lost", None])

def test_refusals():
    sim.pod("p")
    for kind in ("forbidden", "not_found", "conflict", "invalid"):
        sim.refuse("pods", verb = "get", name = "p", kind = kind, times = 1)
        assert.fails(kind, pod.status, "p")
        pod.status("p")
    sim.refuse("pods/exec", times = 1)
    assert.fails("forbidden", pod.exec, "p", ["true"])
    pod.exec("p", ["true"])
    sim.refuse(kind = "unavailable", duration = "1m")
    assert.fails("unavailable", pod.list)
    sleep("1m")
    assert.eq(len(pod.list()), 1)

def test_an_expired_watch_reports_the_difference():
    sim.add([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"a": "b"}}} for name in ("gone", "left")])
    w = k8s.watch("cm", "a=b", initial = False, timeout = "1m")
    sim.expire_watches()
    sim.delete("cm/gone")
    sim.patch("cm/left", {"metadata": {"labels": None}})
    assert.eq([(e.type, e.name, e.resynced) for e in w], [("DELETED", "gone", True), ("UNMATCHED", "left", True)])

def test_a_crash_restarts_the_container_with_new_files():
    sim.pod("p")
    sim.file("p", "/data/f", "x")
    sim.crash("p", 2, after = "5s")
    assert.fails("lost", pod.exec, "p", "cat /data/f; sleep 60")
    assert.eq((pod.status("p").status, pod.status("p").containers[0].exit_code), ("Error", 2))
    sleep(2)
    assert.eq((pod.status("p").ready, pod.status("p").restarts), (True, 1))
    assert.fails("exit", pod.exec, "p", ["cat", "/data/f"])

def test_a_command_that_keeps_failing_backs_off():
    sim.pod("p", command = "exit 1")
    sleep("10m")
    assert.eq((pod.status("p").status, pod.status("p").restarts), ("CrashLoopBackOff", 6))

def test_grace_periods():
    for name in ("patient", "hurried"):
        sim.pod(name, command = ["sleep", "infinity"])
    sim.delete("patient")
    sim.delete("hurried", grace = "5s")
    for seconds, left in [(4, ["hurried", "patient"]), (2, ["patient"]), (25, [])]:
        sleep(seconds)
        assert.eq([p.name for p in pod.list()], left)

def test_changes_that_are_put_off_keep_their_order():
    w = pod.watch(timeout = "1m")
    sim.pod("p", after = "10s")
    sim.delete("p", grace = 0, after = "11s")
    sim.add("{apiVersion: v1, kind: Pod, metadata: {name: q}, spec: {containers: [{name: a, image: a}]}}", after = "11s")
    assert.eq([e for e in events(w) if e[0] != "MODIFIED"], [("ADDED", "p"), ("DELETED", "p"), ("ADDED", "q")])

def test_any_kind_is_stored():
    sim.add({"apiVersion": "example.com/v1", "kind": "Gateway", "metadata": {"name": "g"}, "spec": {"size": 1}}, namespace = "edge")
    sim.patch("gateway/g", {"spec": {"size": 2}}, namespace = "edge")
    assert.eq([e.object.spec.size for e in k8s.watch("gateways", namespace = "edge", timeout = 1)], [2])

def test_a_runbook_runs_as_on_the_command_line():
    sim.pod("p", namespace = "shop")
    sim.set_env("TOKEN", "t")
    run = sim.run("runbook.star", code = 0, words = ["a", 1])
    assert.eq((run.exit_code, run.error, run.value), (0, None, {"pods": ["p"], "words": ["a", 1]}))
    assert.eq(run.stdout, "token t\ndeferred\npods:\n- p\nwords:\n- a\n- 1\n")
    assert.matches(run.stderr, r"^.*careful\n$")
    assert.eq(sim.run("runbook.star", code = 0, namespace = "default").value["pods"], [])
    run = sim.run("runbook.star", code = 7)
    assert.eq((run.exit_code, run.error.kind, run.error.message, run.value), (7, "script", "no good", None))
    assert.contains(run.stderr, "error: no good")

def test_a_fixture_of_version_1():
    sim.fixture("../../../../testdata/fixtures/v1")
    assert.eq(http.get(pod.forward("served", 8080).url + "/healthz").status, 202)
    began = time.now()
    r = pod.exec("db-0", ["psql"], check = False)
    assert.eq((r.stdout, r.stderr, r.exit_code, int((time.now() - began).seconds)), ("größe: 1\n", "slow\n", 3, 90))
    assert.eq(pod.exec("db-0", ["/opt/bin/greet", "you"]).stdout, "hello you\n")
    assert.contains(assert.fails("exit", pod.exec, "db-0", "true").message, '"sh" is not found')

def test_a_resumable_command_gives_up_after_five_minutes_with_its_id():
    sim.pod("p")
    sim.cut_exec(at = "10s")
    sim.refuse(kind = "unavailable", duration = "10m", after = "5s")
    began = time.now()
    err = assert.fails("lost", pod.exec, "p", "echo begun; sleep 60; exit 7", resumable = True)
    assert.eq((err.result.stdout, int((time.now() - began).minutes)), ("begun\n", 5))
    sleep("5m")
    assert.eq(pod.join("p", err.result.id).wait(check = False).exit_code, 7)

def test_a_resumable_command_that_never_got_through_has_not_run():
    sim.pod("p")
    sim.refuse("pods/exec", kind = "unavailable")
    assert.eq(assert.fails("unavailable", pod.exec, "p", ["true"], resumable = True).result, None)
    sim.refuse("pods")
    assert.fails("forbidden", pod.start, "p", ["true"], id = "a")
    assert.eq(sim.commands(), [])

def test_a_timeout_during_an_outage_says_that_it_may_still_run():
    sim.pod("p")
    sim.refuse(kind = "unavailable", after = "5s")
    err = assert.fails("timeout", pod.exec, "p", "sleep 600", resumable = True, timeout = "10s")
    assert.contains(err.message, "may still be running")
    assert.contains(err.hint, err.result.id)

def test_a_cut_just_before_the_code_costs_nothing():
    sim.pod("p")
    sim.cut_exec(times = 3)
    assert.eq(pod.exec("p", "echo a; exit 3", resumable = True, check = False).stdout, "a\n")

def test_lines_that_are_not_read_to_their_end():
    sim.pod("p")
    p = pod.start("p", "seq 100000; sleep 600", id = "a")
    for _ in p.follow():
        break
    assert.fails("timeout", list, p.follow("1m"))
    assert.eq(p.poll(), None)

def test_a_session_is_closed_through_a_short_outage():
    sim.pod("p", shell = False)
    s = pod.debug_session("p")
    pod.start(s, "sleep 600", id = "a")
    sim.refuse(kind = "unavailable", duration = "20s")
    s.close()
    sleep(1)
    assert.eq(([c.exit_code for c in sim.commands()], pod.status("p").ready), ([0, 137], True))

def test_a_session_that_cannot_be_closed_says_so():
    sim.pod("p")
    s = pod.debug_session("p")
    sim.refuse("pods/exec", kind = "unavailable", duration = "6m")
    assert.fails("unavailable", s.close)

def test_answers_are_used_in_turn():
    sim.answer(True)
    sim.answer(False)
    assert.eq([confirm("one?"), confirm("two?"), catch(confirm, "three?")[1].kind], [True, False, "denied"])

def test_can_i_knows_of_refusals():
    sim.refuse("pods/exec", verb = "create")
    assert.eq((k8s.can_i("create", "pods/exec"), k8s.can_i("get", "po")), (False, True))
    assert.eq((k8s.contexts(), k8s.current()), (["simulated"], struct(context = "simulated", namespace = "default")))

def test_a_batch_that_breaks_off_is_not_called_safe_to_repeat():
    sim.refuse("secrets", kind = "unavailable", after = 0.0045)
    manifests = [{"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}} for kind in ("Service", "Event", "Secret")]
    manifests[0]["spec"] = {"ports": [{"port": 80}]}
    assert.contains(assert.fails("lost", k8s.create, manifests).message, "the 2 before it were written")

def test_this_machine_is_in_reach_only_when_allowed():
    for call in (lambda: fs.exists("/"), lambda: local.exec(["true"]), lambda: http.get("http://127.0.0.1:1")):
        assert.fails("denied", call)
    sim.allow("fs")
    assert.fails("denied", local.exec, ["true"])
    sim.allow("local")
    sim.pod("p")
    path = "testdata/runbook.star"
    assert.eq([run(["cat"], stdin = fs.open(path)).stdout for run in (local.exec, lambda *a, **k: pod.exec("p", *a, **k))], [fs.read(path)] * 2)

def test_waits_and_evictions_claim_no_more_than_they_saw():
    for name in ("a", "b"):
        sim.add({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"job": "j"}}, "spec": {
            "restartPolicy": "Never",
            "containers": [{"name": "a", "image": "a", "command": ["sleep", "100"]}],
        }})
    sim.refuse("pods/eviction", kind = "not_found")
    assert.fails("not_found", pod.evict, "a")
    sim.delete("a", after = "1s")
    assert.contains(assert.fails("failed", pod.wait, selector = "job=j", until = "succeeded").message, "pod a was deleted")
    assert.fails("timeout", k8s.wait, "pod/a", "Ready", timeout = "5s")
    sim.delete("b")
    assert.eq((pod.wait(fields = "status.phase=Running", until = "deleted"), pod.list()), ([], []))

def test_a_log_is_followed_through_an_outage_and_a_crash():
    sim.pod("p", command = "for i in $(seq 100); do echo $i; sleep 10; done")
    sleep(15)
    sim.refuse("pods/log", kind = "unavailable", duration = "3m", after = "30s")
    sim.crash("p", after = "60s")
    lines = pod.follow("p", tail = 0, timeout = "290s")
    assert.eq(([int(line.text) for line in lines], lines.timed_out), (list(range(3, 9)) + list(range(1, 24)), True))
    assert.eq(pod.logs("p", previous = True, tail = 1), "8\n")

def test_following_ends_with_its_pod_or_a_long_outage():
    sim.pod("p", command = "trap 'echo bye; exit' TERM; echo hi; sleep 9999 & wait")
    sim.delete("p", after = "10m")
    assert.eq([line.text for line in pod.follow("p")], ["hi", "bye"])
    sim.pod("q")
    sim.refuse("pods/log", kind = "unavailable")
    assert.fails("unavailable", list, pod.follow("q"))

def test_a_crash_whose_next_run_is_quiet_keeps_its_last_lines():
    sim.program("talk", "echo first; sleep 5; echo last; exit 1")
    sim.pod("p", command = ["talk"])
    sim.program("talk", "sleep 600")
    sim.refuse("pods/log", kind = "unavailable", duration = "20s")
    assert.eq([line.text for line in pod.follow("p", timeout = "1m")], ["first", "last"])

def test_a_pod_that_is_selected_again_repeats_nothing():
    sim.pod("p", {"app": "a"}, command = "for i in 1 2 3; do echo $i; sleep 10; done; sleep 600")
    sim.patch("p", {"metadata": {"labels": {"app": "b"}}}, after = "5s")
    sim.patch("p", {"metadata": {"labels": {"app": "a"}}}, after = "15s")
    assert.eq([line.text for line in pod.follow(selector = "app=a", timeout = "1m")], ["1", "2", "3"])

def test_a_slow_reader_gets_all_of_a_pod_that_was_deleted_by_force():
    sim.pod("p", command = "seq 20; sleep 600")
    sim.delete("p", grace = 0, after = "1s")
    assert.eq(len([sleep("7s") for _ in pod.follow("p")]), 20)

def test_a_log_that_stays_missing_is_an_outage():
    sim.pod("p", command = "echo a; sleep 6000")
    sim.refuse("pods/log", kind = "not_found")
    assert.fails("unavailable", list, pod.follow("p"))

def test_a_timeout_counts_while_the_last_lines_are_fetched():
    sim.pod("p", command = "echo a; sleep 6000")
    sim.refuse("pods/log", kind = "unavailable")
    sim.delete("p", grace = 0, after = "1s")
    lines = pod.follow("p", timeout = "10s")
    assert.eq((list(lines), lines.timed_out), ([], True))

def test_a_forward_reaches_what_the_test_has_defined():
    sim.demo()
    forward = pod.forward("svc/web", 80)
    assert.eq(http.get(forward.url + "/healthz").text, "ok\n")
    assert.fails("not_found", http.get, forward.url + "/other")
    assert.fails("denied", http.get, "http://127.0.0.1:1/")
    assert.fails("unavailable", pod.forward, "web-0", 8080, local_port = forward.port)
    forward.close()
    assert.fails("unavailable", http.get, forward.url + "/healthz")

def test_a_forward_waits_for_a_listener_and_for_the_next_pod():
    sim.pod("web-0")
    url = pod.forward("web-0", 80).url
    assert.fails("unavailable", http.get, url)
    sim.http(80, status = 201)
    assert.eq(http.post(url, body = "x" * 100000).status, 201)
    k8s.delete("pod/web-0")
    sim.pod("web-0", after = "3s")
    assert.eq(http.get(url).status, 201)

def test_a_flood_through_a_forward_sees_the_runs_own_change():
    for name, status in {"blue": 201, "green": 202}.items():
        sim.pod(name, labels = {"side": name})
        sim.http(80, status = status, pod = name)
    k8s.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": {"side": "blue"}, "ports": [{"port": 80}]}})
    url = pod.forward("svc/web", 80).url
    for side, status in [("blue", 201), ("green", 202), ("blue", 201)]:
        k8s.patch("svc/web", {"spec": {"selector": {"side": side}}})
        assert.eq([http.get(url).status for _ in range(30)], [status] * 30)

def test_a_forward_that_cannot_work_fails_at_the_call():
    sim.pod("web-0")
    assert.fails("not_found", pod.forward, "web-1", 80)
    assert.fails("not_found", pod.forward, "web-0", "metrics")
    for port in (0, 65536, 4294967376, ""):
        assert.fails("invalid", pod.forward, "web-0", port)
    sim.refuse("pods/portforward")
    assert.contains(assert.fails("forbidden", pod.forward, "web-0", 80).hint, "pods/portforward")

def test_a_cut_read_is_unavailable_and_a_cut_write_lost():
    sim.pod("web-0")
    sim.cut_exec(command = "/note", times = 2)
    assert.fails("lost", pod.write, "web-0", "/note", "x")
    assert.fails("unavailable", pod.read, "web-0", "/note")
    assert.eq(pod.read("web-0", "/note"), "x")
    assert.fails("denied", pod.download, "web-0", "/note", "note")

def test_a_recording_of_version_1():
    sim.fixture("../../../../testdata/recordings/v1.yaml")
    assert.eq([(p.name, p.status) for p in pod.list()], [("bare", "Running"), ("crash", "CrashLoopBackOff"), ("p", "Running")])
    assert.eq([pod.exec("p", "echo >>/tmp/count; wc -l </tmp/count").stdout for _ in range(3)], ["1\n", "2\n", "2\n"])
    assert.eq(pod.exec("p", ["awk", "{ print $2 }"], stdin = "a b\n").stdout, "b\n")
    assert.eq(pod.exec("p", 'echo "$P"', env = {"P": k8s.secret("db", "password")}).stdout, "<secret>\n")
    began = time.now()
    r = pod.exec("p", "printf '\\377'; echo no >&2; sleep 2; exit 3", workdir = "/tmp", check = False)
    assert.eq((repr(r.stdout), r.stderr, r.exit_code, int((time.now() - began).seconds)), ('"\\xff"', "no\n", 3, 2))
    assert.contains(assert.fails("exit", pod.exec, "bare", ["ls"]).message, '"ls" is not found')
    assert.fails("timeout", pod.exec, "p", ["sleep", "9"], timeout = 1)
    assert.eq(pod.read("p", "/etc/hostname"), "p\n")
    assert.eq(pod.logs("p", tail = 2), "two\nthree\n")

def test_a_log_is_what_the_test_says():
    sim.pod("p")
    sim.log("p", "before", previous = True)
    sim.log("p", "one\ntwo")
    sim.log("p", "three", after = "1m")
    assert.eq((pod.logs("p"), pod.logs("p", previous = True)), ("one\ntwo\n", "before\n"))
    assert.eq([line.text for line in pod.follow("p", timeout = "2m")], ["one", "two", "three"])

def test_a_program_may_be_a_function():
    sim.pod("p")
    rows = []

    def psql(command):
        rows.append(command.stdin)
        return "%d\n" % len(rows) if command.argv[1] == "insert" else {"stderr": "no\n", "exit_code": 2, "duration": "1h"}

    sim.program("psql", psql)
    assert.eq([pod.exec("p", "echo %s | psql insert" % row).stdout for row in ("a", "b")], ["1\n", "2\n"])
    assert.eq(rows, ["a\n", "b\n"])
    assert.fails("timeout", pod.exec, "p", ["psql", "drop"], timeout = "1m")
    assert.eq(assert.fails("exit", pod.exec, "p", ["psql", "drop"]).result.stderr, "no\n")

def test_stand_ins_for_local_programs_and_urls():
    sim.local("helm", stdout = "deployed\n")
    sim.url("https://chat.example/hooks/", method = "POST", status = 202, body = "ok")
    assert.eq(local.exec(["helm", "status"]).stdout, "deployed\n")
    assert.eq([(c.pod, c.text) for c in sim.commands()], [(None, "helm status")])
    assert.eq(http.post("https://chat.example/hooks/ops?a=1", json = {"text": "done"}).status, 202)
    assert.eq([(r.method, json.decode(r.body)) for r in sim.requests()], [("POST", {"text": "done"})])
    assert.fails("denied", http.get, "https://other.example/")

def test_a_pull_fails_for_a_while():
    sim.fail_pull("app", duration = "1m")
    sim.add("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: 'app:2'}]}}")
    assert.eq(pod.status("p").status, "ErrImagePull")
    sleep("15s")
    assert.eq(pod.status("p").status, "ImagePullBackOff")
    sleep("10m")
    assert.true(pod.status("p").ready)

def test_a_ready_fixture_needs_nothing():
    sim.fixture("vendor.yaml", ready = True)
    assert.eq([(p.name, p.status, p.problem) for p in pod.list()], [("controller-0", "Running", None), ("set-up-0", "Completed", None)])
    k8s.scale("deploy", "controller", 2)
    assert.eq(len(pod.wait(selector = "app=controller", count = 2)), 2)

def test_what_an_init_container_lacks_fails_no_test_that_runs_no_command():
    sim.fixture("vendor.yaml")
    assert.eq(len(k8s.list("netpol") + k8s.list("hpa") + k8s.list("leases")), 0)
