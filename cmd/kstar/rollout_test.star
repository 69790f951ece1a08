"""What "kstar rollout status" does in an outage, which takes the simulator's clock."""

load("@std/rollout.star", "restart", "wait")
load("rollout.star", "rollout_status")

def status_with_an_outage(length, timeout = None):
    """The pods cannot be listed once the counts say that the rollout has finished."""
    sim.demo()
    restart("deploy/web")
    sim.refuse("pods", verb = "list", kind = "unavailable", duration = length)
    return catch(rollout_status, "deploy/web", True, 0, False, timeout)[1]

def test_it_goes_on_through_an_outage():
    assert.eq(status_with_an_outage("3m"), None)

def test_the_timeout_holds_during_an_outage():
    assert.eq(status_with_an_outage("1h", duration("2m")).kind, "timeout")

def test_an_outage_of_the_pods_alone_is_given_up():
    began = time.now()
    assert.eq(status_with_an_outage("1h").kind, "unavailable")
    assert.true(time.now() - began < duration("6m"))

def test_outages_do_not_add_up():
    sim.demo()
    stubborn = {"name": "stubborn", "image": "busybox", "command": ["sh", "-c", "trap '' TERM; sleep 86400"]}
    k8s.patch("deploy/web", patch = {"spec": {"template": {"spec": {"terminationGracePeriodSeconds": 3600, "containers": [stubborn]}}}})
    wait("deploy/web")
    restart("deploy/web")

    def meddle():
        for _ in range(3):
            sim.refuse("pods", verb = "list", kind = "unavailable", duration = "3m")
            sleep("4m")

    _, err = parallel(lambda task: task(), [lambda: catch(rollout_status, "deploy/web", True, 0, False, duration("15m")), meddle])[0]
    assert.eq(err.kind, "timeout")
    assert.contains(err.message, "still stopping")

def test_one_look_fails_for_a_rollout_that_cannot_go_on():
    sim.demo()
    k8s.patch("deploy/web", patch = {"spec": {"paused": True, "template": {"metadata": {"labels": {"new": "one"}}}}})
    k8s.wait("deploy/web", until = lambda latest: True)
    assert.contains(assert.fails("invalid", rollout_status, "deploy/web", False, 0, False).message, "paused")
