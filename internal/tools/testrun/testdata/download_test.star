"""Downloads that are cut."""

def copy_of(target, path = "/tmp/f", **options):
    local = sim.folder() + "/copy"
    pod.download(target, path, local, **options)
    return fs.read(local)

def pod_with_a_file(name = "p"):
    sim.pod(name)
    pod.write(name, "/tmp/f", "first")

def test_a_file_goes_on_after_cuts():
    pod_with_a_file()
    sim.cut_exec(times = 10)
    assert.eq(copy_of("p"), "first")

def test_a_file_goes_on_after_a_cut_at_its_start():
    pod_with_a_file()
    sim.cut_exec(at = 0)
    assert.eq(copy_of("p"), "first")

def test_a_download_that_never_begins_is_soon_given_up():
    pod_with_a_file()
    sim.cut_exec(at = 0, times = 4)
    assert.fails("unavailable", copy_of, "p")

def test_a_download_with_no_progress_is_given_up():
    pod_with_a_file()
    sim.cut_exec(times = 1000)
    assert.contains(assert.fails("unavailable", copy_of, "p").message, "after 5m")

def during_an_outage(change, target = "p", **options):
    """Returns what catch gives for a download that is cut, and that can go on only after change."""

    def meddle():
        sleep("20ms")
        sim.refuse("pods/exec", kind = "unavailable", duration = "20s")
        sleep("10s")
        change()

    sim.cut_exec(command = "/tmp/f")
    return parallel(lambda task: task(), [lambda: catch(copy_of, target, **options), meddle])[0]

def test_an_outage_is_waited_out():
    pod_with_a_file()
    assert.eq(during_an_outage(lambda: None), ("first", None))

def test_the_timeout_holds_during_an_outage():
    pod_with_a_file()
    assert.eq(during_an_outage(lambda: None, timeout = "5s")[1].kind, "timeout")

def test_a_file_that_has_changed_is_read_again():
    pod_with_a_file()
    assert.eq(during_an_outage(lambda: sim.file("p", "/tmp/f", "other one")), ("other one", None))

def test_a_file_that_a_restart_has_removed_is_missing():
    pod_with_a_file()
    assert.eq(during_an_outage(lambda: sim.crash("p"))[1].kind, "not_found")

def test_a_pod_that_has_taken_the_name_is_not_used():
    pod_with_a_file()

    def replace():
        k8s.delete("pod/p", grace = 0)
        sim.pod("p")
        sim.file("p", "/tmp/f", "first")

    _, err = during_an_outage(replace)
    assert.eq(err.kind, "unavailable")
    assert.contains(err.message, "another has taken its name")

def test_a_workload_keeps_to_its_pod():
    sim.demo()
    first = pod.exec("deploy/web", ["hostname"]).stdout.strip()
    pod.write(first, "/tmp/f", "first")
    assert.eq(during_an_outage(lambda: sim.set_ready(first, False), "deploy/web"), ("first", None))
    assert.ne(pod.exec("deploy/web", ["hostname"]).stdout.strip(), first)

def test_a_workload_keeps_to_its_pod_when_the_download_starts_over():
    sim.demo()
    first = pod.exec("deploy/web", ["hostname"]).stdout.strip()
    pod.write(first, "/tmp/f", "first")
    assert.eq(during_an_outage(lambda: [sim.set_ready(first, False), sim.file(first, "/tmp/f", "other one")], "deploy/web"), ("other one", None))

def test_a_recorded_download_goes_on_after_a_cut():
    sim.fixture("downloads.yaml")
    sim.cut_exec(times = 2)
    assert.eq(copy_of("p", "/whole"), "all of it")

def test_a_recorded_download_that_has_failed_fails_again():
    sim.fixture("downloads.yaml")
    assert.fails("unavailable", copy_of, "p", "/cut")
    assert.eq(copy_of("p", "/cut"), "all of it")
