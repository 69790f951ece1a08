"""What holds for exec on every route: direct, without SPDY, and through a relay that lies."""

load("lib.star", "fails")

def test_every_code_comes_back():
    codes = list(range(256))
    assert.eq(parallel(lambda n: pod.exec("bb", "exit %d" % n, check = False).exit_code, codes, limit = 4), codes)
    assert.eq(parallel(lambda n: pod.exec("bb", ["sh", "-c", "exit %d" % n], check = False).exit_code, codes, limit = 4), codes)

def test_false_is_always_1():
    assert.eq(parallel(lambda _: pod.exec("bb", ["false"], check = False).exit_code, range(200), limit = 4), [1] * 200)

def test_check_raises_with_the_result():
    err = fails("exit", "exited with code 3: no space | see --help", pod.exec, "bb", "echo partial; echo no space >&2; echo see --help >&2; exit 3")
    assert.eq((err.result.exit_code, err.result.ok, err.result.stdout), (3, False, "partial\n"))

def test_a_missing_pod_is_not_found_even_unchecked():
    assert.eq(fails("not_found", 'pod "nope" not found', pod.exec, "nope", ["false"], check = False).result, None)

def test_streams_stay_apart():
    r = pod.exec("bb", "printf out; printf err >&2; printf more")
    assert.eq((r.stdout, r.stderr, r.pod, r.container, r.verified), ("outmore", "err", "bb", "main", True))

def test_every_byte_passes_both_streams():
    every = bytes(range(256))
    assert.eq(pod.exec("bb", ["cat"], stdin = every).stdout_bytes, every)
    assert.eq(list(pod.exec("bb", "cat >&2", stdin = every).stderr.elem_ords()), list(range(256)))
    assert.eq(pod.exec("bb", r"printf 'ends in our delimiter\036'").stdout, "ends in our delimiter\036")

def test_a_character_split_between_frames():
    for echo in (False, True):
        assert.eq(pod.exec("bb", r"printf '\342\202'; sleep 1; printf '\254'", echo = echo).stdout, "€")

def test_output_that_looks_like_a_status():
    text = '{"status": "Failure", "n": 1.0}'
    r = pod.exec("bb", ["echo", text])
    assert.eq((r.stdout, r.exit_code), (text + "\n", 0))

def test_lines():
    r = pod.exec("bb", ["true"])
    assert.eq((r.stdout, r.lines), ("", []))
    assert.eq(pod.exec("bb", r"printf 'a\r\n\nb\n'").lines, ["a", "", "b"])
    assert.eq(pod.exec("bb", "printf last").lines, ["last"])

def test_argv_is_never_parsed():
    words = ["$HOME", "a b", "", "*", "'", '"', "\\n", "`id`", "$(id)", "; exit 9", "line\nbreak", "-n", "%s&x=y#"]
    for verify in (None, True):
        assert.eq(pod.exec("bb", ["printf", "[%s]"] + words, verify = verify).stdout, "".join(["[%s]" % w for w in words]))

def test_stdin_ends():
    assert.eq([int(pod.exec("bb", ["wc", "-c"], stdin = text).stdout) for text in ("abc", "", None)], [3, 0, 0])

def test_48_mib_through_cat():
    text = "0123456789abcde\n" * (3 << 20)
    assert.eq(pod.exec("bb", ["cat"], stdin = text).stdout == text, True)

def test_unread_stdin_is_no_error():
    for _ in range(5):
        assert.eq(pod.exec("bb", "exit 7", stdin = "x" * 30000000, check = False).exit_code, 7)

def test_env_and_workdir():
    value = "two\nlines \\n \\0101 $HOME 'q' %s \n"
    r = pod.exec("bb", 'printf "%s|%s|%s|" "$A" "$N" "$PWD"; cat', env = {"A": value, "N": 5}, workdir = "/", stdin = "rest")
    assert.eq(r.stdout, value + "|5|/|rest")
    assert.eq(pod.exec("bb", ["wc", "-c"], env = {"A": "b"}).stdout.strip(), "0")
    assert.eq([line for line in pod.exec("bb", ["env"], env = {"A": "b"}).lines if "kstar_" in line], [])
    assert.eq(fails("invalid", "cannot enter the workdir", pod.exec, "bb", ["true"], workdir = "/nope").result, None)
    fails("invalid", "a.b", pod.exec, "bb", ["true"], env = {"a.b": "c"})

def test_a_new_path_does_not_hide_the_shell():
    assert.eq(pod.exec("bb", "echo $PATH", env = {"PATH": "/opt/app"}).stdout, "/opt/app\n")

def test_what_is_no_command():
    for command in ([], "", " ", [""], ["--", "true"], ["echo", "a\0b"]):
        assert.eq(catch(pod.exec, "bb", command)[1].kind, "invalid")

def test_bytes_that_are_not_utf8_pass_only_in_env():
    half = "é"[:1]
    fails("invalid", "UTF-8", pod.exec, "bb", ["echo", half])
    assert.eq(pod.exec("bb", 'echo "$A"', env = {"A": half}).stdout, half + "\n")

def test_a_long_command_line():
    fails("limit", "stdin", pod.exec, "bb", "echo " + "x" * 200000)
    fails("limit", "xargs", pod.exec, "bb", ["echo"] + ["x"] * 4000, verify = True)
    if cluster.short_urls:  # a proxy before it has a lower limit of its own
        fails("limit", "stdin", pod.exec, "bb", ["echo"] + ["x"] * 3999, verify = True)
        return
    assert.eq(len(pod.exec("bb", ["echo"] + ["x"] * 3999, verify = True).stdout), 2 * 3999)
    assert.eq(pod.exec("bb", ["echo", "x" * 20000]).stdout, "x" * 20000 + "\n")

def test_a_background_child_lives_and_holds_nothing_up():
    child = pod.exec("bb", "sleep 300 >/dev/null 2>&1 & echo $!").lines[0]
    pod.exec("bb", "kill " + child)

def test_output_ends_when_the_last_writer_does():
    assert.eq(pod.exec("bb", "(sleep 1; echo late) & echo early").lines, ["early", "late"])

def test_programs_that_cannot_run():
    assert.eq(fails("exit", "sleep 1", pod.exec, "bb", ["sleep 1"]).result.exit_code, 127)
    assert.eq(fails("exit", "/etc/passwd", pod.exec, "bb", ["/etc/passwd"]).result.exit_code, 126)

def test_signals():
    assert.eq(fails("exit", "137", pod.exec, "bb", "kill -9 $$").result.stderr, "")
    assert.eq(pod.exec("bb", "echo bye; kill 0", check = False).exit_code, 143)

def test_max_output_is_never_a_silent_cut():
    assert.eq(pod.exec("bb", "printf 12345", max_output = 5).stdout, "12345")
    err = fails("limit", "stdout_file", pod.exec, "bb", "printf 123456", max_output = 5)
    assert.eq((err.result.stdout, err.result.exit_code), ("12345", None))

def test_a_timeout_says_that_it_may_still_run():
    err = fails("timeout", "may still be running", pod.exec, "bb", "sleep 987", timeout = "10s")
    assert.eq(err.result.exit_code, None)
