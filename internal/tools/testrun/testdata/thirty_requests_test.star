def test_every_pod_is_flushed():
    sim.program("flush", duration = "2s")
    for number in range(10):
        sim.pod("web-%d" % number)
    assert.eq(sim.run("thirty_requests.star").exit_code, 0)
    assert.eq((len(sim.commands()), len(pod.list("flushed"))), (10, 10))
