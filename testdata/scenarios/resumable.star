"""Commands that are spooled: resumable exec, pod.start and pod.join. These also run under this machine's shells."""

load("lib.star", "fails")

# A time that no other test's sleep has.
LONG = str(100000 + abs(hash(cluster.namespace)) % 100000)

def run(command, **options):
    return pod.exec("bb", command, resumable = True, **options)

def sleepers():
    return [line for line in pod.exec("bb", ["ps", "aux"]).lines if line.endswith(" sleep " + LONG)]

def await_file(name):
    pod.exec("bb", "until [ -e %s ]; do sleep 0.1; done" % name, timeout = "2m")

def test_codes_and_streams():
    for code in (0, 1, 143, 255):
        r = run("printf out; printf err >&2; exit %d" % code, check = False)
        assert.eq((r.exit_code, r.stdout, r.stderr, r.verified), (code, "out", "err", True))
        fails("not_found", "has no run", pod.join, "bb", r.id)
    fails("exit", "exited with code 3: why", run, "echo why >&2; exit 3")
    assert.eq(fails("exit", "nope", run, ["nope"]).result.exit_code, 127)

def test_bytes_and_words_are_exact():
    every = bytes(list(range(256)) * 4099)
    assert.true(run(["cat"], stdin = every).stdout_bytes == every)
    assert.eq(run(r"printf 'ends in our delimiter\036'").stdout, "ends in our delimiter\036")
    words = ["$HOME", "a b", "", "*", "'", "\\n", "$(id)", "line\nbreak", "-n"]
    assert.eq(run(["printf", "[%s]"] + words).stdout, "".join(["[%s]" % w for w in words]))

def test_stdin_env_and_workdir():
    value = "two\nlines \\n $HOME 'q' %s \n"
    r = run('printf "%s|%s|" "$A" "$PWD"; cat', env = {"A": value}, workdir = "/", stdin = "rest")
    assert.eq(r.stdout, value + "|/|rest")
    assert.eq([int(run(["wc", "-c"], stdin = text).stdout) for text in ("abc", "", None)], [3, 0, 0])
    assert.eq(run("exit 7", stdin = "x" * 3000000, check = False).exit_code, 7)
    assert.eq([line for line in run(["env"], env = {"A": "b"}).lines if line.startswith(("kstar_", "k_"))], [])
    assert.eq(fails("invalid", "cannot enter the workdir", run, ["true"], workdir = "/nope").result, None)

def test_output_ends_when_the_last_writer_does():
    assert.eq(run("(sleep 1; echo late) & echo early").lines, ["early", "late"])

def test_a_command_may_signal_its_group():
    assert.eq(run("echo bye; kill 0; sleep 60", check = False).exit_code, 143)

def test_it_ignores_no_signal():
    for name, code in [("INT", 130), ("TERM", 143), ("USR1", 138), ("PIPE", 141)]:
        assert.eq(run("kill -s %s $$; echo survived" % name, check = False).exit_code, code)

def test_a_handle_means_one_run_of_its_id():
    old = pod.start("bb", "echo old", id = "again")
    old.wait()
    pod.join("bb", "again").discard()
    new = pod.start("bb", "sleep " + LONG, id = "again")
    for method in (old.wait, old.poll, old.kill):
        fails("lost", "its spool is gone", method)
    old.discard()
    assert.eq(new.poll(), None)
    new.kill()
    new.discard()
    new.kill()

def test_a_timeout_ends_the_tree():
    script = "(trap '' TERM; sleep %s) & (sleep %s >/dev/null 2>&1 &); echo begun; sleep %s; touch went-on" % (LONG, LONG, LONG)
    err = fails("timeout", "which has been ended", run, script, timeout = "15s")
    assert.eq((err.result.stdout, err.result.exit_code, sleepers()), ("begun\n", None, []))
    pod.exec("bb", "test ! -e went-on")
    fails("not_found", "has no run", pod.join, "bb", err.result.id)

def test_a_timeout_of_a_second_leaves_no_sleep():
    fails("timeout", "timed out", run, "sleep " + LONG, timeout = "1s")
    assert.eq(sleepers(), [])

def test_past_max_output_it_can_still_be_joined():
    err = fails("limit", "pod.join", run, "printf 123456", max_output = 5)
    p = pod.join("bb", err.result.id)
    assert.eq((err.result.stdout, p.wait().stdout), ("12345", "123456"))
    p.discard()

def test_the_life_of_a_process():
    script = "echo ran >>life; echo one; echo oops >&2; until [ -e go ]; do sleep 0.1; done; printf 'two\\r\\nthree'; exit 4"
    p = pod.start("bb", script, id = "life-1.0")
    await_file("life")
    assert.eq((p.id, p.poll()), ("life-1.0", None))
    fails("timeout", "may still be running", p.wait, "2s")
    fails("conflict", "still running", p.discard)
    lines = []
    for line in pod.join("bb", "life-1.0").follow():
        lines.append((line.stream, line.text))
        pod.exec("bb", ["touch", "go"])
    assert.eq(sorted(lines), [("stderr", "oops"), ("stdout", "one"), ("stdout", "three"), ("stdout", "two")])

    again = pod.start("bb", script, id = "life-1.0")
    assert.eq((again.poll(), again.wait(check = False).stdout, pod.exec("bb", "cat life").lines), (4, "one\ntwo\r\nthree", ["ran"]))
    fails("exit", "exited with code 4: oops", p.wait)
    p.kill()
    p.discard()
    p.discard()
    fails("lost", "its spool is gone", again.poll)
    fails("not_found", "has no run", pod.join, "bb", "life-1.0")

def test_an_id_belongs_to_one_command():
    p = pod.start("bb", ["cat"], id = "mine", stdin = "a", env = {"A": "b"})
    for command, stdin, env in [(["cat", "-"], "a", {"A": "b"}), (["cat"], "b", {"A": "b"}), (["cat"], "a", {"A": "c"})]:
        fails("conflict", "another command", pod.start, "bb", command, id = "mine", stdin = stdin, env = env)
    assert.eq(pod.start("bb", ["cat"], id = "mine", stdin = "a", env = {"A": "b"}).wait().stdout, "a")
    p.discard()

def test_racers_start_it_once():
    for round in range(5):
        id = "race-%d" % round
        racers = parallel(lambda _: pod.start("bb", "cat >>%s; echo $$" % id, id = id, stdin = "ran\n"), range(6))
        assert.eq(len(set([p.wait().stdout for p in racers])), 1)
        assert.eq(pod.exec("bb", ["cat", id]).lines, ["ran"])
        racers[0].discard()

def test_kill_lets_it_clean_up():
    p = pod.start("bb", "trap 'echo tidied; exit 9' TERM; sleep %s & touch up; wait" % LONG, id = "killed")
    await_file("up")
    p.kill()
    assert.eq((p.poll(), p.wait(check = False).stdout, sleepers()), (9, "tidied\n", []))
    p.discard()

def test_what_is_no_id_and_no_pod():
    for id in ("", "a/b", "a b", "*", "x" * 64):
        fails("invalid", "id:", pod.start, "bb", ["true"], id = id)
    fails("invalid", "name one pod", pod.start, "deploy/web", ["true"], id = "a")
    fails("not_found", '"nope" not found', pod.join, "nope", "a")
