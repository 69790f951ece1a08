def shell_less_pod():
    sim.pod("api-0", shell = False, command = ["/api", "--port", "9090"])
    sim.file("api-0", "/etc/app.conf", "listen = 9090\n")
    sim.program("netstat", stdout = "tcp 0 0 :::9090 :::* LISTEN\n")

def test_it_shows_processes_ports_and_files():
    shell_less_pod()
    run = sim.run("inspect.star", target = "api-0", file = ["/etc/app.conf"])
    assert.eq(run.exit_code, 0)
    assert.matches(run.stdout, r"(?s)/api --port 9090\n.*LISTEN\n# /etc/app.conf\nlisten = 9090\n$")

def test_a_missing_file_fails_after_the_others_are_shown():
    shell_less_pod()
    run = sim.run("inspect.star", target = "api-0", file = ["/nope", "/etc/app.conf"])
    assert.eq((run.exit_code, run.error.kind), (1, "exit"))
    assert.contains(run.stdout, "listen = 9090")

def test_without_the_right_nothing_runs():
    shell_less_pod()
    sim.refuse("pods/ephemeralcontainers")
    assert.eq(sim.run("inspect.star", target = "api-0").error.kind, "forbidden")
    assert.eq(sim.commands(), [])
