load("@std/triage.star", "bundle", "explain")

def crashing():
    sim.pod("db-0", command = "echo disk full; exit 3")
    sleep("1m")

def test_a_report_has_the_problem_and_the_last_words():
    crashing()
    report = explain("db-0")
    assert.contains(report, pod.status("db-0").problem)
    assert.contains(report, "    | disk full")

def test_a_workload_is_all_of_its_pods():
    sim.demo()
    assert.eq(explain("deploy/web").count("nothing is wrong"), 3)

def test_what_cannot_be_read_is_said():
    crashing()
    sim.refuse("pods/log")
    sim.refuse("events")
    assert.eq(explain(pod.status("db-0")).count("cannot be read"), 2)

def test_a_bundle_notes_its_gaps():
    crashing()
    sim.refuse("events")
    folder = sim.folder()
    gaps = bundle(["db-0", "pod/db-0"], folder)
    here = folder + "/default/pod-db-0/"
    assert.eq([gap.path for gap in gaps], [here + "events.yaml"])
    assert.eq([path[len(here):] for path in fs.glob(here + "*")], ["events.yaml.missing", "main.previous.log", "object.yaml", "summary.txt"])
    assert.contains(fs.read(here + "main.previous.log"), "disk full")

def test_a_secret_stops_it_before_any_file():
    crashing()
    sim.add({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "hunter2"}})
    folder = sim.folder()
    for secret in ("secret/db", k8s.get("secret/db")):
        assert.fails("invalid", bundle, ["db-0", secret], folder)
    assert.eq(fs.glob(folder + "/*"), [])

def test_a_service_is_its_pods():
    sim.pod("db-0", {"app": "db"})
    sim.add([{"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec} for name, spec in [("db", {"selector": {"app": "db"}}), ("outside", {})]])
    assert.contains(explain("svc/db"), "service/db has 1 pods\n\ndefault/db-0 is Running")
    assert.lacks(explain("svc/outside"), "0 pods")
    folder = sim.folder()
    bundle(["svc/db"], folder)
    assert.eq(fs.glob(folder + "/default/*"), [folder + "/default/pod-db-0", folder + "/default/service-db"])

def test_the_log_of_a_successor_is_not_shown():
    crashing()
    old = pod.status("db-0")
    k8s.delete(old)
    sim.pod("db-0", command = "echo successor; sleep 600")
    assert.contains(explain(old), "its log cannot be read: pod db-0 is gone")

def test_a_report_does_not_quote_a_probe():
    sim.pod("db-0", ready = False)
    about = {"kind": "Pod", "namespace": "default", "name": "db-0"}
    message = 'Readiness probe failed: command timed out: "ping -a hunter2" timed out after 1s'
    sim.add({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "probe"}, "involvedObject": about, "type": "Warning", "reason": "Unhealthy", "message": message})
    assert.contains(explain("db-0"), "command timed out after 1s")
    assert.lacks(explain("db-0"), "hunter2")
    assert.eq(k8s.events("pod/db-0")[-1].message, message)

def test_a_node_is_reported_with_only_its_pods_that_have_a_problem():
    sim.pod("web-0")
    crashing()
    name = pod.status("db-0").node
    assert.contains(explain("node/" + name), "node/%s is ready\n  it has 2 pods, 1 with a problem\n\ndefault/db-0 is " % name)
    assert.contains(explain(k8s.get("node", name)), "    | disk full")
    assert.lacks(explain("node/" + name), "web-0")

def test_a_node_is_reported_without_the_right_to_list_its_pods():
    sim.demo()
    sim.refuse("pods")
    assert.contains(explain("node/node-1"), "node/node-1 is ready\n  its pods cannot be read: ")
