"""Forwards to a real server."""

load("../lib.star", "container", "fails", "make_pod")

def serve(target, port):
    pod.exec(target, "mkdir -p /tmp/www; hostname >/tmp/www/name; httpd -h /tmp/www -p %d >/dev/null 2>&1" % port)

def test_a_request_fails_until_something_listens():
    forward = pod.forward("bb", 8080)
    assert.fails("unavailable", http.get, forward.url + "/name")
    serve("bb", 8080)
    assert.eq(http.get(forward.url + "/name").text, "bb\n")
    fails("unavailable", "in use", pod.forward, "bb", 8080, local_port = forward.port)
    forward.close()
    assert.fails("unavailable", http.get, forward.url + "/name")
    assert.eq(http.get(pod.forward("bb", 8080, local_port = forward.port).url + "/name").text, "bb\n")

def test_many_large_answers_at_once():
    serve("bb", 8081)
    pod.exec("bb", "seq 500000 >/tmp/www/large")
    url, want = pod.forward("bb", 8081).url, pod.read("bb", "/tmp/www/large")
    assert.eq(parallel(lambda _: http.get(url + "/large").text == want, range(8)), [True] * 8)

def test_a_service_is_followed_to_its_next_pod():
    def start(name):
        make_pod(name, {"app": "served"}, containers = [container("main", ports = [{"name": "web", "containerPort": 8082}])])
        serve(pod.wait(name), 8082)

    k8s.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "served"}, "spec": {"selector": {"app": "served"}, "ports": [{"port": 80, "targetPort": "web"}]}})
    start("first")
    url = pod.forward("svc/served", 80).url
    assert.eq(http.get(url + "/name").text, "first\n")
    k8s.delete("pod/first")
    start("second")
    assert.eq(http.get(url + "/name").text, "second\n")
    fails("not_found", "its ports are: 80", pod.forward, "svc/served", 8082)
