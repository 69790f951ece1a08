"""pod.logs and pod.follow."""

load("lib.star", "container", "fails", "make_pod", "wait_for")

def sh(name, script):
    return container(name, command = ["sh", "-c", script])

def finished(name, script):
    make_pod(name, restartPolicy = "Never", containers = [sh("main", script)])
    return pod.wait(name, "finished")

def until(lines, count):
    """Returns the next lines."""
    got = []
    for line in lines:
        got.append(line)
        if len(got) == count:
            return got
    fail("got", got, "want", count, "lines")

def test_a_log_and_its_parts():
    p = finished("said", r"yes same | head -n 1000; printf 'a\r\n\nno end'")
    assert.eq(pod.logs(p), "same\n" * 1000 + "a\n\nno end")  # containerd has dropped the \r
    for tail, want in [(0, ""), (4, "same\n" * 1 + "a\n\nno end"), (600, "same\n" * 597 + "a\n\nno end")]:
        assert.eq(pod.logs(p, tail = tail), want)
    assert.matches(pod.logs(p, since = "1h", tail = 1, timestamps = True), r"^20\S+ no end$")
    assert.eq([line.text for line in pod.follow(p)], ["same"] * 1000 + ["a", "", "no end"])
    assert.eq(len(list(pod.follow(p, tail = 10))), 10)
    fails("limit", "max_output", pod.logs, p, max_output = 100)
    fails("not_found", "no such log", pod.logs, p, previous = True)
    sleep(3)
    assert.eq(pod.logs(p, since = "1s"), "")

def test_a_long_line_and_an_empty_log():
    p = finished("long", "head -c 300000 /dev/zero; echo; echo after")
    assert.eq([len(line.text) for line in pod.follow(p)], [300000, 5])
    assert.eq((pod.logs("bb"), list(pod.follow(finished("mute", "true")))), ("", []))

def test_a_pod_that_has_not_started():
    make_pod("waiting", schedulerName = "nobody")
    fails("unavailable", "has not started", pod.logs, "waiting")
    lines = pod.follow("waiting", timeout = "8s")
    assert.eq((list(lines), lines.timed_out), ([], True))
    fails("not_found", "nope", pod.follow, "nope")
    fails("not_found", "did you mean main?", pod.follow, "bb", container = "mian")

def test_every_container_of_every_new_pod():
    lines = pod.follow(selector = "app=chorus", container = "*", timeout = "3m")
    for name in ("one", "two"):
        make_pod(name, {"app": "chorus"}, initContainers = [sh("setup", "echo first")], containers = [sh("main", "echo then; sleep 600")])
    assert.eq(sorted([(l.pod, l.container, l.text) for l in until(lines, 4)]), [
        (name, container, text)
        for name in ("one", "two")
        for container, text in [("main", "then"), ("setup", "first")]
    ])
    lines.close()
    assert.eq((list(lines), lines.timed_out), ([], False))

def test_through_restarts():
    # A node drops the log of a run when the next one ends. So each run waits until the follow has reached it.
    script = 'echo >>/count/runs; n=$(wc -l </count/runs); echo "run $n"; until [ -e "/count/run $n" ]; do sleep 0.1; done; printf "end $n"; [ $n = 3 ]'
    main = dict(sh("main", script), volumeMounts = [{"name": "count", "mountPath": "/count"}])
    make_pod("again", restartPolicy = "OnFailure", containers = [main], volumes = [{"name": "count", "emptyDir": {}}])
    lines = pod.follow("again", timeout = "3m")
    got = []
    for line in lines:
        got.append(line.text)
        if line.text.startswith("run "):
            restarts = int(line.text.removeprefix("run ")) - 1
            wait_for("again", lambda status: status.restarts == restarts and status.ready)
            _ = catch(pod.exec, "again", ["touch", "/count/" + line.text])  # the container may end before that is answered
    assert.eq((got, lines.gaps), (["run 1", "end 1", "run 2", "end 2", "run 3", "end 3"], []))

def test_a_container_that_has_ended_for_good_beside_another():
    spec = {"restartPolicy": "Never", "initContainers": [sh("setup", "echo set up")], "containers": [sh("task", "echo done"), container("proxy")]}
    make_pod("batch", **spec)
    cluster.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "work"}, "spec": {"template": {"spec": dict(spec, terminationGracePeriodSeconds = 0)}}})
    for target, name, want in [("batch", "setup", "set up"), ("batch", "task", "done"), ("job/work", "task", "done")]:
        lines = pod.follow(target, container = name, timeout = "3m")
        assert.eq(([line.text for line in lines], lines.timed_out, lines.gaps), ([want], False, []))

def test_a_status_does_not_mean_the_pod_that_has_taken_its_name():
    old = finished("twice", "echo old")
    k8s.delete(old)
    finished("twice", "echo new")
    fails("not_found", "another has taken its name", pod.logs, old)
    fails("not_found", "another has taken its name", pod.follow, old)
    assert.eq(pod.logs(old.name), "new\n")
