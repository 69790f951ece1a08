"""When a step runs again, and what is remembered."""

load("lib.star", "done", "failed", "killed", "record", "runbook", "states", "stored", "succeeded")

def book_of(body, path = None):
    return runbook('def main():\n    lock("a")\n' + "".join(["    %s\n" % line for line in body.strip().splitlines()]), path)

STEPS = 'step("one", work, "one")\nstep("two", work, "two")\nwork("rest")'

def test_an_unknown_step_needs_a_person():
    book = book_of(STEPS)
    killed(book, "two")
    before = stored()
    run = failed(sim.resume(book), "lost", '"two" has begun', "--redo", "--skip")
    assert.eq((run.exit_code, '"one"' in run.error.message, stored()), (255, False, before))
    sim.redo("too")
    failed(sim.resume(book), "invalid", 'has no step "too"', '"one", "two"')
    sim.redo("two")
    killed(book, "two", sim.resume)
    failed(sim.resume(book), "lost", '"two"')  # the word was for one attempt
    sim.skip("two")
    succeeded(sim.resume(book))
    assert.eq(done(), ["one", "two", "two", "rest"])

def test_a_done_step_can_be_redone():
    book = book_of(STEPS)
    killed(book, "rest")
    sim.redo("one")
    succeeded(sim.resume(book))
    assert.eq(done(), ["one", "two", "rest", "one", "rest"])

def test_a_step_that_has_changed_nothing_is_open():
    book = book_of('step("one", work, "one")\nstep("two", lambda: (work("look", read_only = True), work("two")))')
    killed(book, "look")
    succeeded(sim.resume(book))
    assert.eq(done(), ["one", "look", "look", "two"])
    sim.refuse("pods/exec", after = "7s", duration = "10s")
    failed(sim.run(book), "forbidden")
    assert.eq(states(), {"one": "done", "two": "open"})
    sleep("10s")
    succeeded(sim.resume(book))
    assert.eq(done()[4:], ["one", "look", "look", "two"])

def test_only_an_open_step_is_retried():
    book = book_of('retry(lambda: step("one", work, "one"))')
    sim.refuse("pods/exec", kind = "unavailable", duration = "2s")
    succeeded(sim.run(book))
    failed(sim.run(book_of('retry(lambda: step("one", work, "bad"), on = ["exit"])', book)), "invalid", 'has had a step "one" before')
    assert.eq((done(), states()), (["one", "bad"], {"one": "unknown"}))

def test_a_step_is_not_unavailable_after_a_change():
    book = book_of('retry(lambda: step("one", lambda: (work("one"), k8s.get("cm/a"))))')
    sim.refuse("cm", kind = "unavailable")
    failed(sim.run(book), "lost", 'the step "one" has made a change')
    failed(sim.resume(book), "lost", '"one" has failed after a change')

def test_a_name_serves_once():
    book = book_of('for _ in range(2):\n    step("one", work, "one")')
    failed(sim.run(book), "invalid", 'has had a step "one" before')
    failed(sim.resume(book), "invalid", 'has had a step "one" before')
    assert.eq(done(), ["one"])

def test_a_step_inside_another_is_skipped_when_that_is_redone():
    book = book_of('step("outer", lambda: (step("inner", work, "inner"), work("rest")))')
    killed(book, "rest")
    assert.eq(states(), {"inner": "done", "outer": "unknown"})
    sim.redo("outer")
    succeeded(sim.resume(book))
    assert.eq(done(), ["inner", "rest", "rest"])

def test_a_step_to_redo_that_is_not_reached_fails_the_run():
    book = book_of('step("outer", step, "inner", work, "inner")\nwork("rest")')
    killed(book, "rest")
    sim.redo("inner")
    failed(sim.resume(book), "invalid", '"inner" was to be redone')
    assert.eq(states(), {"inner": "open", "outer": "done"})

def test_an_attempt_that_gives_up_early_fails_and_keeps_the_steps():
    book = book_of('defer(print)\nwork("first")\nif not confirm("Go on?"):\n    return\nstep("outer", step, "one", work, "one")\nsleep("1m")')
    sim.answer(True)
    sim.kill(after = "30s")
    sim.run(book)
    sim.answer(False)
    failed(sim.resume(book), "conflict", "not known to be complete", '"outer"')
    sim.answer(True)
    succeeded(sim.resume(book))
    assert.eq((done(), stored()), (["first", "one", "first", "first"], None))

def test_a_run_that_succeeds_names_the_steps_that_it_cannot_vouch_for():
    book = book_of(STEPS)
    killed(book, "rest")
    run = succeeded(sim.resume(book_of('step("one", work, "one")\n_ = catch(step, "three", work, "bad")', book)))
    assert.matches(run.stderr, r"has not come again to these steps of its record: \W+two")
    assert.matches(run.stderr, r"whose outcome is not known: \W+three")

def test_the_cleaning_up_within_an_unknown_step_leaves_the_others_done():
    book = book_of('for name in ("a", "b"):\n    step(name, scope, lambda: (defer(undo, name), work("fix " + name)))')
    killed(book, "fix b")
    succeeded(sim.roll_back(book))
    assert.eq((done()[-1], states()), ("undo b", {"a": "done", "b": "unknown"}))

def test_steps_in_parallel_are_each_known():
    book = book_of('parallel(lambda i: (sleep(i * 10), step(str(i), work, str(i))), [0, 1, 1.1, 2])')
    killed(book, "1.1")
    assert.eq(states(), {"0": "done", "1": "unknown", "1.1": "unknown"})

def test_a_step_whose_stream_still_runs_is_not_done():
    book = book_of('step("one", pod.stream, "db-0", ["work", "one"])\nsleep("1m")')
    sim.kill(after = "4s")
    sim.run(book)
    assert.eq(states(), {"one": "unknown"})
    sim.kill(after = "30s")
    sim.restart(book)
    assert.eq(states(), {"one": "done"})

def test_deferred_calls_that_change_something_make_done_steps_unknown():
    book = book_of('defer(work, "look", read_only = True)\nstep("one", work, "one")\nfail("no")')
    sim.run(book)
    assert.eq(states(), {"one": "done"})
    sim.resume(book_of('defer(undo, "one")\nstep("one", work, "one")\nfail("no")', book))
    failed(sim.resume(book), "lost", '"one" was done, but deferred calls')

def test_those_of_a_scope_do_so_only_if_it_has_failed():
    book = book_of("""
def item(name, last):
    defer(undo, name)
    step(name, work, name)
    work(last)
step("before", work, "before")
scope(item, "good", "rest")
scope(item, "other", "bad")
""")
    killed(book, "other")
    assert.eq(states(), {"before": "done", "good": "done", "other": "unknown"})
    sim.skip("other")
    failed(sim.resume(book), "exit")
    assert.eq(states().values(), ["unknown"] * 3)

def test_a_step_that_its_own_scope_has_undone_is_unknown():
    inner = 'def one():\n    defer(undo, "stop")\n    step("stop", work, "stop")\n    %s\nstep("before", work, "before")\n'
    book = book_of(inner % 'step("migrate", work, "bad")' + 'step("shard", scope, one)')
    sim.run(book)
    assert.eq((states()["before"], states()["stop"]), ("done", "unknown"))
    sim.restart(book_of(inner % '_ = catch(step, "migrate", work, "bad")' + 'scope(one)\nfail("no")', book))
    assert.eq(states()["stop"], "unknown")

def test_a_step_that_fails_before_any_change_is_a_failure_too():
    book = book_of("""
def both():
    defer(undo, "stop")
    step("stop", work, "stop")
    return catch(step, "migrate", k8s.get, "cm/absent")
_ = scope(both)
fail("not migrated")""")
    sim.run(book)
    failed(sim.resume(book), "lost", '"stop" was done, but deferred calls')

def test_a_step_whose_stream_outlasts_a_deferred_change_is_not_done():
    book = book_of('defer(undo, "one")\nstep("one", pod.stream, "db-0", ["work", "one"])\nsleep("1s")\nfail("no more")')
    sim.run(book)
    assert.eq(states(), {"one": "unknown"})

def test_a_step_that_is_retried_may_have_those_inside_it_again():
    book = book_of('retry(lambda: step("outer", lambda: (step("inner", print, "once"), k8s.list("cm"), work("it"))))')
    sim.refuse("cm", kind = "unavailable", times = 1)
    assert.eq((succeeded(sim.run(book)).stdout, done()), ("once\n", ["it"]))

def test_a_secret_is_neither_the_name_of_a_lock_nor_a_number_to_remember():
    sim.add({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"pin": "48151623"}})
    book = runbook('lock("db-" + k8s.secret("db", "pin").reveal())')
    failed(sim.run(book), "invalid", "holds a secret")
    failed(sim.run(book_of('remember("pin", int(k8s.secret("db", "pin").reveal()))', book)), "invalid", "holds a secret")
    succeeded(sim.run(book_of('_ = k8s.secret("db", "pin")\nremember("rows", 1481516230)', book)))

def test_a_file_that_is_missing_makes_its_step_unknown():
    folder = sim.folder()
    book = book_of("""
step("one", work, "one", stdout_file = "%s/dump")
step("two", fs.write, "%s/scratch", "")
fs.remove("%s/scratch", missing_ok = True)
work("rest")
""".replace("%s", folder))
    killed(book, "rest")
    fs.remove(folder + "/dump")
    run = failed(sim.resume(book), "lost", '"one" was done, but the file', "dump")
    assert.lacks(run.error.message, "two")
    fs.write(folder + "/dump", "restored")
    succeeded(sim.resume(book))
    assert.eq((done(), fs.read(folder + "/dump")), (["one", "rest", "rest"], "restored"))

def test_so_do_12_hours_of_silence_which_a_failed_attempt_does_not_break():
    book = book_of(STEPS)
    killed(book, "rest")
    sleep("11h55m")
    failed(sim.resume(book_of('fail("no")', book)), "script")
    sleep("10m")
    failed(sim.resume(book_of(STEPS, book)), "lost", '"one" was done, but the run has since been silent for over 12 hours', '"two"')

def test_a_defer_in_a_step_needs_a_scope_and_a_deferred_call_has_no_step():
    book = book_of('step("one", defer, undo, "one")')
    failed(sim.run(book), "invalid", "would be lost", "scope")
    failed(sim.run(book_of('scope(step, "one", on_failure, print)', book)), "invalid", "would be lost")
    succeeded(sim.run(book_of('step("one", scope, defer, undo, "one")', book)))
    failed(sim.run(book_of('defer(step, "two", work, "two")', book)), "invalid", "a deferred call cannot have a step")
    assert.eq(done(), ["undo one"])

def test_a_value_comes_back_as_it_was():
    value = {"z": [None, True, -1, 1 << 70, 1.0, 1e300, "<\u00e9\n\"\u2028\x00"], "a": {}}
    book = book_of('values = [remember("a", %r), remember("b"), remember("c", None), remember("d", (1,))]\nwork("it")\nreturn repr(values)' % value)
    want = repr([value, None, None, [1]])
    assert.eq(succeeded(sim.run(book)).value, want)
    killed(book, "it")
    book_of('return repr([remember("a", 0), remember("b"), remember("c", 1), remember("d")])', book)
    assert.eq(succeeded(sim.resume(book)).value, want)

def test_what_cannot_be_stored_is_refused_and_the_record_stays_whole():
    sim.add({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"uri": "hunter22"}})
    book = book_of("pass")
    for call, kind, part in [
        ('remember("b", k8s.secret("db", "uri"))', "invalid", "holds a secret"),
        ('remember("b", {"a": ["x" + k8s.secret("db", "uri").reveal()]})', "invalid", "holds a secret"),
        ('remember("b", k8s.to_dict(k8s.get("secret/db")))', "invalid", "holds a secret"),
        ('remember("b", "%s" % k8s.secret("db", "uri"))', "invalid", "has formatted a secret"),
        ('step(k8s.secret("db", "uri").reveal(), work, "it")', "invalid", "holds a secret"),
        ('remember("b", pod.status("db-0"))', "invalid", "type status"),
        ('remember("b", {1: 2})', "invalid", "key of type int"),
        ('remember("b", "\u00e9"[:1])', "invalid", "not UTF-8"),
        ('remember("b", float("nan"))', "invalid", "nan"),
        ('remember("a\\nb", 1)', "invalid", "one line"),
        ('remember("b", "x" * 131000)', "limit", "128 KiB"),
        ('remember("b", "x" * 100000000)', "limit", "128 KiB"),
        ('l = []\nl += [l, l]\nremember("b", l)', "limit", "128 KiB"),
    ]:
        failed(sim.restart(book_of('step("one", work, "one")\nremember("a", "x" * 100)\n' + call, book)), kind, part)
        assert.eq((record()["values"].keys(), states(), "hunter22" in stored()), (["a"], {"one": "done"}, False))

def test_a_step_for_which_there_is_no_room_does_not_begin():
    book = book_of('remember("a", "x" * 130400)\nfor i in range(9):\n    step("x" * 100 + str(i), work, str(i))')
    failed(sim.run(book), "limit", "with the step")
    assert.true(done())
    assert.eq(states().values(), ["done"] * len(done()))
