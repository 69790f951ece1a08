"""What the next run does with what it finds."""

load("lib.star", "done", "failed", "killed", "record", "runbook", "states", "stored", "succeeded")

BOOK = """
def main(last = "two"):
    lock("a")
    count = remember("count", int(env.get("COUNT", "1")))
    defer(undo, "first")
    defer(undo, "second")
    step("one", work, "one")
    work("between")
    step("two", work, last)
    return count
"""
WHOLE = ["one", "between", "two", "undo second", "undo first"]

def test_a_whole_run_leaves_nothing():
    book = runbook(BOOK)
    assert.eq((succeeded(sim.run(book)).stderr, done(), stored()), ("", WHOLE, None))

def test_with_nothing_there_a_roll_back_does_nothing_and_the_others_start():
    book = runbook(BOOK)
    assert.eq((succeeded(sim.roll_back(book)).value, done(), stored()), (None, [], None))
    succeeded(sim.resume(book))
    succeeded(sim.restart(book))
    assert.eq(done(), WHOLE + WHOLE)

def test_a_holder_that_is_alive_stops_every_run():
    book = runbook(BOOK)

    def second(run):
        sleep("1s")
        failed(run(book), "conflict", "is held by a run that is alive", "book.star, run by kstar test", 'in the step "one"')

    parallel(lambda run: second(run) if run else succeeded(sim.run(book)), [None, sim.run, sim.resume, sim.roll_back, sim.restart])
    assert.eq(done(), WHOLE)

def test_a_holder_that_lets_go_while_it_is_watched_was_alive():
    book = runbook('lock("a")\nsleep("2s")')
    runs = parallel(lambda delay: sleep(delay) or sim.run(book), [0, 1])
    succeeded(runs[0])
    failed(runs[1], "conflict", "was held a moment ago")

def test_wait_outlasts_a_holder_or_does_not():
    book = runbook('def main(wait):\n    lock("a", wait = wait)\n    work("it")\n    sleep("1m")')
    runs = parallel(lambda start: sleep(start[0]) or sim.run(book, wait = start[1]), [(0, "0"), (1, "30s"), (2, "2m")])
    assert.eq(([run.exit_code for run in runs], done()), ([0, 1, 0], ["it", "it"]))

def test_a_run_that_died_in_main_is_resumed():
    book = runbook(BOOK)
    killed(book, "between")
    before = stored()
    for run in (sim.run, sim.restart):
        failed(run(book), "conflict", "run by kstar test since 2030-01-01T00:00:0", 'after the step "one"', "undo at book.star:5", "--resume", "--roll-back")
    assert.eq(stored(), before)
    sim.set_env("COUNT", "2")
    assert.eq((succeeded(sim.resume(book)).value, done(), stored()), (1, ["one", "between"] + WHOLE[1:], None))

def test_silence_takes_15_seconds_to_see_and_a_run_that_has_ended_none():
    book = runbook(BOOK)

    def seconds(run):
        began = time.now()
        run(book)
        return int((time.now() - began).seconds)

    killed(book, "between")
    sleep("1h")
    assert.eq(seconds(sim.run), 15)
    succeeded(sim.roll_back(book))
    assert.eq(seconds(sim.run), 0)

def test_a_run_that_died_in_main_is_rolled_back_once():
    book = runbook(BOOK)
    killed(book, "two")
    succeeded(sim.roll_back(book))
    succeeded(sim.roll_back(book))
    assert.eq((done(), states()), (WHOLE, {"one": "unknown", "two": "unknown"}))
    failed(sim.run(book), "conflict", "main has failed (roll_back)", "--restart")
    succeeded(sim.restart(book))
    assert.eq((done(), stored()), (WHOLE + WHOLE, None))

def test_a_run_that_died_in_its_deferred_calls_can_only_be_rolled_back():
    book = runbook(BOOK)
    killed(book, "undo first")
    for run in (sim.run, sim.resume, sim.restart):
        failed(run(book), "conflict", "main has succeeded", "--roll-back makes the rest")

    # The change between the steps is not reached, as both calls are deferred before it.
    said = succeeded(sim.roll_back(book)).stderr
    assert.eq(("main had succeeded" in said, "rolled back" in said), (True, False))
    assert.eq((done(), stored()), (WHOLE + ["undo first"], None))

def test_a_roll_back_that_is_killed_is_not_resumed():
    book = runbook(BOOK)
    killed(book, "between")
    killed(book, "undo first", sim.roll_back)
    failed(sim.resume(book), "conflict", "--roll-back")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["one", "between", "undo second", "undo first", "undo first"])

def test_a_failure_leaves_a_record_only_after_a_step_has_changed_something():
    book = runbook('def main():\n    lock("a")\n    remember("a", 1)\n    defer(undo, "it")\n    step("look", work, "look", read_only = True)\n    work("bad")')
    assert.eq((sim.run(book).exit_code, stored()), (3, None))
    runbook(BOOK, book)
    assert.eq((sim.run(book, last = "bad").exit_code, record()["ended"]), (3, "exit"))

def test_a_silent_holder_with_an_empty_record_stops_nobody():
    book = runbook('def main():\n    lock("a")\n    work("it")')
    killed(book, "it")
    succeeded(sim.run(book))
    assert.eq((done(), stored()), (["it", "it"], None))

def test_another_script_or_other_arguments_are_a_conflict():
    book = runbook(BOOK)
    killed(book, "between")
    before, other = stored(), runbook(BOOK, book.replace("book.star", "other.star"))
    for run in (sim.resume, sim.roll_back):
        failed(run(other), "conflict", "is not one of other.star")
        failed(run(book, last = "three"), "conflict", "whose argument last was")
    assert.eq((stored(), "two" in before), (before, False))
    succeeded(sim.resume(book, last = "two"))

def test_a_long_argument_counts_to_its_end():
    book = runbook('def main(sql):\n    lock("a")\n    step("one", work, "one")\n    work("rest")')
    killed(book, "rest", sql = " " * 5000 + "a")
    failed(sim.resume(book, sql = " " * 5000 + "b"), "conflict", "argument sql")

def test_a_holder_whose_lease_is_deleted_is_not_said_to_be_alive():
    book = runbook('def main():\n    lock("a")\n    work("it")')
    killed(book, "it")
    sim.delete("lease/a", after = "5s")
    run = failed(sim.run(book), "conflict", "released or deleted")
    assert.eq("alive" in run.error.message, False)

def test_an_edit_may_add_a_parameter_but_not_rename_one():
    book = runbook(BOOK)
    killed(book, "between")
    failed(sim.resume(runbook(BOOK.replace("last", "final"), book)), "conflict", "whose argument final was")
    succeeded(sim.resume(runbook(BOOK.replace("main(", "main(quick = True, "), book)))

def test_another_namespace_is_a_conflict_if_the_lock_is_elsewhere():
    book = runbook('lock("a", namespace = "default")\nremember("a", 1)\nsleep("1m")')
    sim.kill(after = "5s")
    sim.run(book, namespace = "shop")
    failed(sim.resume(book, namespace = "bank"), "conflict", "whose argument namespace was")
    succeeded(sim.resume(book, namespace = "shop"))

def test_of_two_that_resume_one_does_even_if_they_would_wait():
    book = runbook(BOOK.replace('lock("a")', 'lock("a", wait = "1h")'))
    killed(book, "between")
    runs = parallel(lambda delay: sleep(delay) or sim.resume(book), [0, 0, 0.5, 5, 16])
    assert.eq((sorted([run.exit_code for run in runs]), done()), ([0, 1, 1, 1, 1], ["one", "between"] + WHOLE[1:]))

def test_an_attempt_that_ends_early_leaves_the_record_as_it_was():
    book = runbook(BOOK)
    killed(book, "between")
    before = record()
    runbook(BOOK.replace('    defer(undo, "second")', '    fail("no")'), book)
    for run in (sim.resume, sim.roll_back):
        assert.contains(failed(run(book), "script").stderr, "remaining deferred calls have not been made")
        after = record()
        after.pop("silentSince")
        assert.eq((after, done()), (before, ["one", "between"]))
    succeeded(sim.roll_back(runbook(BOOK, book)))
    assert.eq(done()[2:], ["undo second", "undo first"])

def test_a_script_that_takes_no_lock_is_not_run_for_real_by_mistake():
    book = runbook('def main():\n    work("it")')
    for run in (sim.resume, sim.roll_back, sim.restart):
        failed(run(book), "invalid", "needs a lock")
    failed(sim.roll_back(runbook("pass", book)), "invalid", "has ended without one")
    assert.eq(done(), [])

def test_a_lock_comes_first_and_once():
    book = runbook("pass")
    for text, part in {
        'work("it")\nlock("a")': "a change (exec) before its lock",
        'defer(print)\nlock("a")': "a deferred call (print) before its lock",
        'lock("a")\nlock("b")': 'has called lock("a") before',
        'step("one", print)': "has no lock",
        'remember("a", 1)': "has no lock",
        'lock("A b")': "cannot be the name of a lock",
        'lock("a", namespace = "*")': "needs one namespace",
    }.items():
        failed(sim.run(runbook("def main():\n    " + text.replace("\n", "\n    "), book)), "invalid", part)
        assert.eq(stored(), None)

def test_a_missing_right_shows_before_anything_is_done():
    book = runbook(BOOK)
    for verb in ("get", "create", "patch", "delete"):
        sim.refuse("leases", verb = verb, times = 1)
        failed(sim.run(book), "forbidden", 'resources: ["leases"], verbs: ["%s"]' % verb)
        assert.eq((done(), stored()), ([], None))

def test_a_lease_that_cannot_be_read_is_left_as_it_is():
    book = runbook(BOOK)
    for annotations, kind, part in [
        ({}, "conflict", "is not one of kstar's"),
        ({"kstar.run/record": '{"version": 2, "steps": {}}'}, "invalid", "has the format 2"),
        ({"kstar.run/record": '{"version": 1, "steps": [{"state": "half"}]}'}, "invalid", "is damaged"),
        ({"kstar.run/record": '{"version": 1, "deferred": [null]}'}, "invalid", "is damaged"),
        ({"kstar.run/record": ""}, "invalid", "is damaged"),
    ]:
        lease = k8s.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "a", "annotations": annotations}})
        for run in (sim.run, sim.resume, sim.roll_back, sim.restart):
            failed(run(book), kind, part)
        assert.eq((k8s.get(lease), done()), (lease, []))
        k8s.delete(lease)

def test_a_run_whose_lease_is_taken_away_changes_nothing_more():
    book = runbook('def main():\n    lock("a")\n    defer(undo, "it")\n    on_failure(lambda err: print(err.cause))\n    _ = catch(sleep, "1m")\n    work("late")')
    sim.delete("lease/a", after = "10s")
    run = failed(sim.run(book), "conflict", "has lost the lock", "deleted")
    assert.eq((run.exit_code, run.stdout, done(), stored()), (1, "conflict\n", [], None))

def test_an_outage_while_a_holder_is_watched_starts_the_15_seconds_again():
    book = runbook(BOOK)
    killed(book, "between")
    sim.refuse("leases", kind = "unavailable", duration = "20s", after = "10s")
    sim.refuse("leases", verb = "patch", kind = "unavailable", times = 1, after = "40s")
    began = time.now()
    failed(sim.run(book), "conflict", "has left its record")
    assert.true(time.now() - began > duration("45s"))

def test_a_label_on_the_lease_takes_nothing_away():
    sim.patch("lease/a", {"metadata": {"labels": {"team": "shop"}}}, after = "4s")
    succeeded(sim.run(runbook(BOOK)))

def test_no_change_starts_while_the_lease_cannot_be_confirmed():
    book = runbook('def main():\n    lock("a")\n    sleep("20s")\n    work("it")\n    return time.now().unix')
    began = time.now().unix
    sim.refuse(kind = "unavailable", duration = "2m", after = "16s")
    assert.true(succeeded(sim.run(book)).value - began > 120)
    sim.refuse("leases", kind = "unavailable", after = "1s")
    run = failed(sim.run(book), "unavailable", "gave up")
    assert.contains(run.stderr, "may not have been released")
    assert.eq(done(), ["it"])
