"""Exec on a pod with no shell, over a direct connection."""

load("lib.star", "fails")

def test_argv_needs_no_shell():
    r = pod.exec("bare", cluster.bare_command)
    assert.eq((r.exit_code, r.verified), (0, False))

def test_a_string_says_that_sh_is_missing():
    for verify in (None, False):
        err = fails("exit", "needs sh, which is missing", pod.exec, "bare", "true", verify = verify)
        assert.eq(err.result.exit_code, 127)
        assert.contains(err.hint, "pod.debug")

def test_a_missing_shell_in_argv_points_to_a_debug_container():
    assert.contains(fails("exit", "is not found", pod.exec, "bare", ["/bin/sh", "-c", "true"]).hint, "pod.debug")

def test_stdin_runs_unverified():
    if cluster.only_websocket:  # where the status of a command with stdin is the translator's
        fails("lost", "comes from a relay", pod.exec, "bare", cluster.bare_command, stdin = "abc")
        return
    assert.eq(pod.exec("bare", cluster.bare_command, stdin = "abc").verified, False)

def test_what_needs_sh_is_not_run():
    for needs in ({"verify": True}, {"env": {"A": "b"}}, {"workdir": "/"}):
        fails("failed", "was not run", pod.exec, "bare", cluster.bare_command, check = False, **needs)

def test_a_session_needs_a_shell():
    fails("failed", "pod.debug_session", pod.session, "bare")
    fails("not_found", "has no container", pod.session, "bb", container = "absent")
