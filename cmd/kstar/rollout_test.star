"""What "kstar rollout status" does in an outage, which takes the simulator's clock."""

load("@std/rollout.star", "restart")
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
