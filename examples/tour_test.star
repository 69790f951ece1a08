def test_it_shows_what_other_clients_get_wrong():
    sim.demo()
    run = sim.run("tour.star")
    assert.eq(run.exit_code, 0)
    for part in ('["false"] exited with 1', "listen = 9090", "report-0 is Terminating", "UNMATCHED web-1", "DELETED web-2"):
        assert.contains(run.stdout, part)

def test_a_cut_connection_is_no_exit_code():
    sim.demo()
    sim.cut_exec(command = "false")
    run = sim.run("tour.star")
    assert.eq((run.exit_code, run.error.kind), (255, "lost"))
    assert.lacks(run.stdout, '["false"] exited')
