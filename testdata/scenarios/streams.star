"""Streams: pipes between commands, and conversations."""

load("lib.star", "fails")

COMMITS = "cat > got; touch committed"

def assert_not_committed():
    while "touch committed" in pod.exec("bb", ["ps"]).stdout:
        sleep("100ms")
    assert.eq(pod.exec("bb", ["test", "-e", "committed"], check = False).ok, False)

def test_every_byte_passes_from_pod_to_pod():
    content = bytes(list(range(256)) * 12000)
    source = pod.stream("bb", ["cat"], stdin = content)
    assert.eq(pod.exec("bb", ["cat"], stdin = source).stdout_bytes, content)
    assert.eq(source.wait().exit_code, 0)
    fails("invalid", "serves once", pod.exec, "bb", ["cat"], stdin = source)
    fails("invalid", "only once", list, source)

def test_a_source_that_fails_fails_the_pipe_and_nothing_is_committed():
    source = pod.stream("bb", "echo half; until [ -s got ]; do sleep 0.1; done; echo disk full >&2; exit 3")
    err = fails("exit", "disk full", pod.exec, "bb", COMMITS, stdin = source, check = False)
    assert.eq((err.result.exit_code, err.result.stderr), (3, "disk full\n"))
    assert_not_committed()

def test_a_source_that_times_out_fails_the_pipe():
    fails("timeout", "input", pod.exec, "bb", COMMITS, stdin = pod.stream("bb", "echo half; sleep 600", timeout = "2s"))
    assert_not_committed()

def test_a_failure_passes_along_a_chain():
    first = pod.stream("bb", "echo a; exit 4")
    err = fails("exit", "code 4", lambda: pod.exec("bb", COMMITS, stdin = pod.stream("bb", ["cat"], stdin = first, check = False)))
    assert.eq(err.result.exit_code, 4)
    assert_not_committed()

def test_a_source_that_has_failed_starts_no_receiver():
    source = pod.stream("bb", ["false"])
    source.wait(check = False)
    fails("exit", "was not run", pod.exec, "bb", "touch ran", stdin = source)
    assert.eq(pod.exec("bb", ["test", "-e", "ran"], check = False).ok, False)

def test_a_source_that_fails_after_its_receiver_has_ended():
    source = pod.stream("bb", "echo a; until [ -e done ]; do sleep 0.1; done; sleep 0.5; exit 5")
    fails("exit", "code 5", pod.exec, "bb", "read line; touch done", stdin = source)

def test_an_unchecked_source_may_have_any_code():
    assert.eq(pod.exec("bb", ["cat"], stdin = pod.stream("bb", "echo a; exit 1", check = False)).stdout, "a\n")

def test_a_receiver_that_fails_or_ends_early():
    fails("exit", "code 6", pod.exec, "bb", "exit 6", stdin = pod.stream("bb", "sleep 600"))
    endless = "head -c 100000000 /dev/zero"
    fails("failed", "check=False", pod.exec, "bb", ["true"], stdin = pod.stream("bb", endless))
    pod.exec("bb", ["true"], stdin = pod.stream("bb", endless, check = False))
    pod.exec("bb", "read line", stdin = pod.stream("bb", "echo ready; sleep 6000", check = False), timeout = "2m")

def test_a_resumable_receiver_starts_only_with_all_of_its_input():
    fails("exit", "code 3", pod.exec, "bb", COMMITS, stdin = pod.stream("bb", "echo half; sleep 1; exit 3"), resumable = True)
    assert_not_committed()

def test_a_missing_pod_fails_the_call_itself():
    fails("not_found", "absent", pod.stream, "absent", ["true"])

def test_a_conversation():
    s = pod.stream("bb", 'printf "name: "; while read name; do echo "hello $name"; echo "bye $name" >&2; done; echo last; exit 2', stdin = True)
    assert.eq(s.expect("name: $", timeout = "1m"), "name: ")
    s.write("ann\n")
    assert.eq(s.expect("hel+o"), "hello")
    assert.eq(s.expect(r"\w+"), " ann")
    assert.eq(s.expect("bye ann$"), "bye ann")
    fails("timeout", "to print", s.expect, "never", timeout = "100ms")
    assert.eq(pod.exec("bb", ["echo", "meanwhile"]).stdout, "meanwhile\n")
    s.write(b"bob\n")
    result = s.wait(check = False)
    assert.eq((result.exit_code, result.stdout, result.stderr), (2, "hello bob\nlast\n", "bye bob\n"))
    fails("exit", "code 2", s.wait)
    fails("exit", "code 2", s.write, "more")
    fails("exit", "code 2", s.expect, "never")

def test_a_large_write_does_not_wait_for_a_reader():
    s = pod.stream("bb", ["cat"], stdin = True)
    s.write("x" * (12 << 20))
    assert.eq(len(s.wait().stdout), 12 << 20)

def test_close_stdin_ends_the_input_and_close_does_not():
    s = pod.stream("bb", "cat; echo whole", stdin = True)
    s.close_stdin()
    fails("failed", "", s.write, "late")
    assert.eq(s.wait().stdout, "whole\n")
    fails("failed", "before it printed", s.expect, "never")

    s = pod.stream("bb", "echo ready; " + COMMITS, stdin = True)
    s.expect("ready")
    s.close()
    s.close()
    fails("failed", "was closed", s.wait)
    assert_not_committed()

def test_a_loop_gets_the_lines_of_both_outputs():
    s = pod.stream("bb", r'printf "a\r\n\nb"; echo c >&2; exit 3', check = False)
    assert.eq(sorted([(line.stream, line.text) for line in s]), [("stderr", "c"), ("stdout", ""), ("stdout", "a"), ("stdout", "b")])
    assert.eq(s.wait().exit_code, 3)
    fails("invalid", "stdin=True", s.write, "a")

def test_a_loop_that_reaches_the_end_raises_the_failure():
    s, seen = pod.stream("bb", "echo row; exit 4"), []

    def read():
        for line in s:
            seen.append(line.text)

    fails("exit", "code 4", read)
    assert.eq(seen, ["row"])
    assert.eq(s.wait(check = False).exit_code, 4)

def test_what_is_held_has_a_limit():
    assert.eq(len([line for line in pod.stream("bb", ["seq", "5000"], max_output = 10)]), 5000)
    fails("limit", "max_output", pod.stream("bb", "head -c 9000000 /dev/zero", max_output = 3 << 20).wait)
    fails("limit", 'stdout_file="-"', pod.exec, "bb", "echo 123456", echo = True, max_output = 3)

def test_stdout_file_makes_folders_and_can_keep_a_part():
    path = cluster.folder + "/new/dump"
    fails("exit", "code 3", pod.exec, "bb", "echo half; exit 3", stdout_file = path)
    assert.eq(fs.glob(cluster.folder + "/new/*"), [])
    fails("exit", "code 3", pod.exec, "bb", "echo half; exit 3", stdout_file = path, keep_partial = True)
    assert.eq((fs.exists(path), fs.read(path + ".partial")), (False, "half\n"))
    pod.stream("bb", ["echo", "all"], stdout_file = path, keep_partial = True).wait()
    assert.eq(fs.read(path), "all\n")
    assert.eq(pod.exec("bb", ["echo", "a"], stdout_file = "/dev/null").stdout, "")
