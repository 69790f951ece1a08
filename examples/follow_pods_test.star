def follow():
    """Returns the lines of ten minutes, without their times."""
    run = sim.run("follow_pods.star", selector = "app=web", timeout = "10m")
    assert.eq(run.exit_code, 0)
    return [line.split(" ", 1)[1] for line in run.stdout.splitlines()]

def test_a_lost_label_is_no_deletion():
    sim.pod("web-0", {"app": "web"})
    sim.pod("web-1", {"app": "web"})
    sim.patch("web-0", {"metadata": {"labels": {"app": "quarantine"}}}, after = "1m")
    sim.delete("web-1", after = "2m")
    lines = follow()
    assert.contains(lines, 'web-0 no longer matches, and was not deleted: its labels are {"app": "quarantine"}')
    assert.eq(lines[-1], "web-1 was deleted")

def test_a_deletion_during_an_outage_is_not_missed():
    sim.pod("web-0", {"app": "web"})
    sim.refuse(kind = "unavailable", duration = "2m", after = "1m")
    sim.expire_watches(after = "1m")
    sim.delete("web-0", after = "90s")
    assert.eq(follow(), ["web-0 is Running (1/1 ready)", "web-0 was deleted"])

def test_a_long_outage_is_an_error():
    sim.refuse(kind = "unavailable", after = "1m")
    assert.eq(sim.run("follow_pods.star", selector = "app=web").error.kind, "unavailable")
