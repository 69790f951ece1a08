"""What holds for a session beyond what holds for exec."""

load("lib.star", "fails")

def outcome(target, command, **kwargs):
    result, err = catch(pod.exec, target, command, **kwargs)
    result = result or err.result
    return (err and (err.kind, err.message, err.hint), result and (result.exit_code, result.stdout, result.stderr, result.pod, result.container))

def test_results_and_errors_are_those_of_exec():
    session = pod.session("bb")
    for command in (["absent"], "absent", ["/etc/passwd"], ["/etc"], ["cd", "/"], "echo out; echo err >&2; exit 125", "if", ["printf", "%s", "é\\0101\001\177 \n"], ["cat"]):
        for kwargs in ({}, {"env": {"PATH": "/absent"}}, {"workdir": "/absent"}, {"workdir": "/etc", "env": {"A": "1\n"}}, {"max_output": 1}):
            if "max_output" not in kwargs or command == ["cat"]:
                assert.eq(outcome(session, command, **kwargs), outcome("bb", command, **kwargs))

def test_nothing_of_one_command_reaches_the_next():
    session = pod.session("bb")
    look = 'pwd; echo "${A-unset} ${B-unset} $#"; f 2>/dev/null; echo seen >&2'
    before = outcome(session, look)
    for command in ("cd /etc", "A=1; export A", "f() { echo f; }", "set -- a b; set -e", "exec >/dev/null 2>&1", "exit 3", "cat", "trap '' TERM"):
        pod.exec(session, command, check = False, env = {"B": "2"}, workdir = "/etc")
        assert.eq(outcome(session, look), before)

def test_a_background_child_writes_only_to_its_own_command():
    session = pod.session("bb")
    assert.eq(pod.exec(session, "(sleep 1; echo late; echo late >&2) & echo early").lines, ["early", "late"])
    result = pod.exec(session, ["true"])
    assert.eq((result.stdout, result.stderr), ("", ""))

def test_a_signal_to_its_group_spares_what_others_have_left_running():
    session = pod.session("bb")
    child = pod.exec(session, "sleep 300 >/dev/null 2>&1 & echo $!").lines[0]
    assert.eq(pod.exec(session, "kill 0", check = False).exit_code, 143)
    pod.exec(session, "kill " + child)

def test_a_timeout_holds_up_nothing():
    session = pod.session("bb")
    fails("timeout", "may still be running", pod.exec, session, "sleep 3; echo late; sleep 600", timeout = "2s")
    assert.eq(pod.exec(session, "sleep 2; echo next").stdout, "next\n")

def test_commands_at_once_keep_their_own_results():
    session = pod.session("bb")
    results = parallel(lambda n: pod.exec(session, "echo %d; exit %d" % (n, n), check = False), range(100), limit = 12)
    assert.eq([(r.stdout, r.exit_code) for r in results], [("%d\n" % n, n) for n in range(100)])

def test_it_serves_transfers_until_it_is_closed():
    session = pod.session("bb")
    pod.write(session, "by-session", "x")
    assert.eq(pod.exec(session, ["cat", "by-session"]).stdout, "x")
    session.close()
    fails("failed", "closed", pod.exec, session, ["true"])
    assert.eq(pod.status("bb").ready, True)
