"""How a later attempt finds the deferred calls of an earlier one."""

load("lib.star", "done", "failed", "killed", "record", "runbook", "stored", "succeeded")

def test_on_failure_gets_the_cause_but_not_after_a_main_that_succeeded():
    book = runbook("""
def main():
    lock("a")
    on_failure(lambda err: print(err.cause, err.kind))
    defer(undo, "it")
    print("deferred")
    work("it")
""")
    killed(book, "it")
    assert.eq((succeeded(sim.roll_back(book)).stdout, stored()), ("roll_back None\n", None))
    killed(book, "undo it")
    assert.eq((succeeded(sim.roll_back(book)).stdout, stored()), ("", None))
    assert.eq(done(), ["it", "undo it", "it", "undo it", "undo it"])

def test_the_success_of_main_is_on_record_before_the_deferred_calls():
    book = runbook('def main():\n    lock("a")\n    on_failure(lambda _: undo("it"))\n    defer(sleep, "2s")')
    sim.kill(after = "1s")
    sim.run(book)
    succeeded(sim.roll_back(book))
    assert.eq((done(), stored()), ([], None))

def test_an_on_failure_that_a_deferred_call_has_set_off_is_finished():
    book = runbook('def main():\n    lock("a")\n    on_failure(lambda _: undo("it"))\n    defer(lambda: work(env.get("WORD")))')
    sim.set_env("WORD", "bad")
    killed(book, "undo it")
    sim.set_env("WORD", "good")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["bad", "undo it", "good", "undo it"])

def test_a_change_that_comes_first_ends_it():
    text = """
def main():
    lock("a")
    defer(undo, "first")
    _ = catch(work, "first")
    defer(undo, "second")
    work("rest")
"""
    book = runbook(text)
    killed(book, "rest")
    run = failed(sim.roll_back(book), "denied", "a change (exec)", "undo at book.star:6", "into a step")
    assert.eq(run.stderr.count("a roll-back makes only"), 1)
    assert.eq(done(), ["first", "rest"])
    succeeded(sim.roll_back(runbook(text.replace("_ = catch(", 'step("first", '), book)))
    assert.eq((done()[2:], stored()), (["undo second", "undo first"], None))

def test_a_local_file_is_not_written_either():
    file = sim.folder() + "/dump"
    book = runbook('def main(file):\n    lock("a")\n    fs.write(file, env.get("ROWS"))\n    defer(undo, "it")\n    work("it")')
    sim.set_env("ROWS", "old")
    killed(book, "it", file = file)
    sim.set_env("ROWS", "new")
    failed(sim.roll_back(book, file = file), "denied", "fs.write")
    assert.eq(fs.read(file), "old")

def test_a_call_that_fails_stays_due_and_can_be_mended():
    text = 'def main():\n    lock("a")\n    on_failure(lambda err: print(err.cause))\n    defer(undo, "it")\n    defer(work, "bad")\n    work("it")'
    book = runbook(text)
    killed(book, "it")
    run = failed(sim.roll_back(book), "exit")
    assert.eq((run.exit_code, run.stdout), (3, "roll_back\n"))
    failed(sim.run(book), "conflict", "not finished: work at book.star:5")
    runbook("\n\n" + text.replace("bad", "good"), book)
    failed(sim.roll_back(book), "denied", "work at book.star:5")  # an edit is nobody's word
    sim.accept("book.star:7")
    failed(sim.roll_back(book), "invalid", "no deferred call at book.star:7", "work at book.star:5")
    sim.accept("book.star:5")
    succeeded(sim.roll_back(book))
    assert.eq((done(), stored()), (["it", "bad", "undo it", "good"], None))

def test_a_call_has_finished_only_with_those_that_it_defers():
    book = runbook('def main():\n    lock("a")\n    defer(lambda: (defer(undo, "inner"), undo("outer")))')
    killed(book, "undo inner")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["undo outer", "undo inner"] * 2)

def test_a_call_with_other_values_is_not_taken_for_the_earlier_one():
    book = runbook("pass")
    sim.program("printenv", lambda _: env.get("N"))
    for call in [
        "defer(undo, n)",
        "defer(undo, name = n)",
        "defer(lambda: undo(n))",
        "defer(lambda n = n: undo(n))",
        "defer(lambda: undo(GLOBAL))",
        "defer(through_another)",
        "defer(lambda s: undo(list(s)[0]), set([n]))",
        "defer(lambda s: undo(s.a[0][1]), struct(a = [(0, n)]))",
        'defer(retry, (lambda: undo("2")) if n == "2" else (lambda: undo("0")))',
        'defer(lambda r: undo(r.stdout), pod.exec("db-0", ["printenv"], read_only = True))',
        'defer(lambda data: undo(data["n"]), k8s.get("cm/a").data)',
        "defer(lambda large, n: undo(n), [list(range(100))] * 10000, n)",
    ]:
        runbook("""
GLOBAL = env.get("N")
def through_another(): (lambda: with_global())()
def with_global(): undo(GLOBAL)
def main():
    lock("a")
    n = env.get("N")
    %s
    work("it")
""" % call, book)

        def set_to(n):
            sim.set_env("N", n)
            k8s.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"n": n}})

        set_to("2")
        killed(book, "it")
        set_to("0")
        for run in (sim.resume, sim.roll_back):
            failed(run(book), "conflict", "a value that it uses differs", "--accept book.star:8")
        set_to("2")
        succeeded(sim.roll_back(book))
        assert.eq(sim.commands()[-1].argv[1], "undo 2", call)

def test_a_person_can_accept_other_values():
    book = runbook('def main():\n    lock("a")\n    defer(undo, env.get("JOB"))\n    work("it")')
    sim.set_env("JOB", "1")
    killed(book, "it")
    sim.set_env("JOB", "2")
    sim.accept("book.star:3")
    succeeded(sim.resume(book))
    assert.eq(done(), ["it", "it", "undo 2"])

def test_a_call_that_an_edit_has_put_first_is_another():
    book = runbook("pass")
    for call in ('defer(undo, "old")', 'defer(lambda: undo("old"))'):
        text = 'def main():\n    lock("a")\n    %s\n    work("it")'
        killed(runbook(text % call, book), "it")
        succeeded(sim.roll_back(runbook(text % (call.replace("old", "new") + "\n    " + call + "  # edited"), book)))
    assert.eq(done(), ["it", "undo old"] * 2)

def test_a_checkout_with_other_line_ends_has_the_same_calls():
    text = 'def main(): lock("a"); defer(lambda: undo("one")); defer(lambda: [  # é\n    undo("two")]); work("it")\n'
    book = runbook(text)
    killed(book, "it")
    fs.write(book, "\ufeff" + fs.read(book).replace("\n", "\r\n"))
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["it", "undo two", "undo one"])

GROWING = """
def main():
    lock("a")
    stopped = []
    defer(lambda: [undo(name) for name in stopped])
    for name in ["a", "b", "c"]:
        stopped.append(name)
        step(name, work, "stop " + name)
"""

def test_a_roll_back_goes_on_until_a_call_has_the_values_that_it_had_last():
    book = runbook(GROWING)
    killed(book, "stop b")
    sim.skip("b")
    failed(sim.resume(runbook(GROWING.replace('step(name, work, "stop " + name)', 'fail("no")'), book)), "script")
    failed(sim.roll_back(runbook(GROWING.replace("step(name, work, ", "work("), book)), "denied", "with the values that it had last")
    succeeded(sim.roll_back(runbook(GROWING, book)))
    assert.eq(done(), ["stop a", "stop b", "undo a", "undo b"])

def test_a_resume_makes_no_call_that_lacks_the_values_that_it_had_last():
    text = """
def restore():
    stopped = []
    defer(lambda: [undo(name) for name in stopped])
    stopped.extend(env.get("STOPPED").split())
    work("it")

def main():
    lock("a")
    %s
"""
    book = runbook("pass")
    for call in ("restore()", "scope(restore)", 'step("a", scope, restore)'):
        earlier = len(done())
        sim.set_env("STOPPED", "a b")
        killed(runbook(text % call, book), "it")
        sim.set_env("STOPPED", "")
        if call.startswith("step"):
            sim.redo("a")
        failed(sim.resume(book), "conflict", "lambda at book.star:4")
        sim.set_env("STOPPED", "a b")
        succeeded(sim.roll_back(runbook((text % call).replace('work("it")', "pass"), book)))
        assert.eq(done()[earlier:], ["it", "it", "undo a", "undo b"])

def test_calls_that_begin_alike_are_told_apart_by_what_they_become():
    book = runbook("""
def item(name):
    stopped = []
    defer(lambda: [undo(name) for name in stopped])
    stopped.append(name)
    step(name, work, name)

def main():
    lock("a")
    for name in "abc".elems():
        scope(item, name)
""")
    killed(book, "b")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["a", "undo a", "b", "undo b"])
    killed(book, "b", sim.restart)
    sim.skip("b")
    succeeded(sim.resume(book))
    assert.eq((done()[7:], stored()), (["undo a", "undo b", "c", "undo c"], None))

def test_a_method_is_known_by_what_it_belongs_to():
    book = runbook("""
def main():
    lock("a")
    defer(pod.start("db-0", ["sleep", "3600"], id = env.get("ID")).kill)
    work("it")
""")
    sim.set_env("ID", "first")
    killed(book, "it")
    sim.set_env("ID", "second")
    failed(sim.resume(book), "conflict", "a value that it uses differs")

def test_a_variable_that_holds_a_function_is_a_value():
    book = runbook("""
def nothing():
    pass

def restore():
    undo("it")

def main():
    lock("a")
    cleanup = nothing
    defer(lambda: cleanup())
    cleanup = restore
    step("it", work, "it")
""")
    killed(book, "it")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["it", "undo it"])

def test_a_call_that_is_tried_again_takes_the_place_of_the_one_that_failed():
    book = runbook('def main():\n    lock("a")\n    defer(undo, "it")\n    retry(lambda: scope(defer, k8s.list, "cm"))\n    work("it")')
    sim.refuse("cm", kind = "unavailable", times = 2)
    killed(book, "it")
    assert.eq([call["function"] for call in record()["deferred"]], ["undo"])
    succeeded(sim.roll_back(book))

def test_a_value_that_holds_itself_or_is_huge_takes_no_time():
    book = runbook("""
def main():
    lock("a")
    loop, tree = [], ()
    loop.append(loop)
    for _ in range(200):
        tree = (tree, tree)
    defer(lambda *_: undo("it"), loop, tree, range(1 << 60), main)
    work("it")
""")
    killed(book, "it")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["it", "undo it"])

def test_a_loop_that_the_cluster_drives_is_found_again():
    book = runbook("""
def batch():
    defer(undo, "batch")
    first = k8s.list("cm")[0]
    work("move " + first.metadata.name)
    k8s.delete(first)

def main():
    lock("a")
    while k8s.list("cm"):
        scope(batch)
""")
    sim.add("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}")
    killed(book, "move b")
    succeeded(sim.resume(book))
    assert.eq((done(), stored()), (["move a", "undo batch", "move b", "move b", "undo batch"], None))

def test_a_resume_that_returns_before_on_failure_does_not_drop_it():
    text = 'def main():\n    lock("a")\n    on_failure(lambda _: undo("it"))\n    work("it")'
    book = runbook(text)
    killed(book, "it")
    failed(sim.resume(runbook(text.replace("on_failure", "return\n    on_failure"), book)), "conflict", "has not deferred again")
    succeeded(sim.roll_back(runbook(text, book)))
    assert.eq(done(), ["it", "undo it"])

def test_a_call_that_has_failed_in_a_scope_that_is_caught_is_named():
    run = succeeded(sim.run(runbook('def main():\n    lock("a")\n    _ = catch(scope, defer, work, "bad")')))
    assert.contains(run.stderr, "these deferred calls, which have failed: work at book.star:3")

def test_a_call_that_is_not_deferred_again_is_not_dropped():
    book = runbook("""
def main():
    lock("a")
    defer(undo, "always")
    if not env.get("CORDONED", ""):
        defer(lambda: undo("cordon"))
    work("it")
""")
    killed(book, "it")
    sim.set_env("CORDONED", "yes")
    failed(sim.resume(book), "conflict", "has not deferred again", "lambda at book.star:6", "--forget a")
    assert.eq((done(), len(record()["deferred"]), "ended" in record()), (["it", "it"], 2, False))

ITEMS = """
def item(name):
    defer(undo, name)
    sleep({"a": 0, "b": 20, "c": 21, "d": 22}[name])
    work("fix " + name)

def main():
    lock("a")
    names = env.get("NAMES", "abcd").elems()
"""

def test_only_the_scope_that_was_open_is_rolled_back():
    book = runbook(ITEMS + '    for name in names:\n        step(name, scope, item, name)')
    killed(book, "fix b")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["fix a", "undo a", "fix b", "undo b"])

def test_a_try_that_has_failed_does_not_shift_the_calls():
    book = runbook(ITEMS.replace("defer(undo, name)", "defer(lambda: undo(name))").replace('work("fix " + name)', 'k8s.list("cm")\n    step(name, work, "fix " + name)') +
                   "    for name in names:\n        retry(lambda: scope(item, name))")
    sim.refuse("cm", kind = "unavailable", duration = "28s")
    killed(book, "fix b")
    before = done()
    succeeded(sim.roll_back(book))
    assert.eq(done(), before + ["undo b"])
    sim.refuse("cm", kind = "unavailable", times = 1)
    killed(book, "fix a", sim.restart)
    before = done()
    succeeded(sim.roll_back(book))
    assert.eq((before[-2:], done()), (["undo a", "fix a"], before + ["undo a"]))

def test_a_step_is_not_skipped_with_a_call_that_is_due():
    book = runbook(ITEMS + '    step("a", scope, item, "a")\n    work("rest")')
    killed(book, "fix a")
    before = stored()
    sim.skip("a")
    failed(sim.resume(book), "conflict", 'undo at book.star:3 in the step "a"', "--accept book.star:3")
    assert.eq((done(), stored()), (["fix a"], before))
    succeeded(sim.roll_back(book))
    sim.skip("a")
    succeeded(sim.resume(book))
    assert.eq((done(), stored()), (["fix a", "undo a", "rest"], None))

def test_a_step_that_is_redone_must_defer_its_call_again():
    book = runbook("""
def item():
    if env.get("IS_FIXED", None):
        return
    defer(undo, "a")
    work("fix a")

def main():
    lock("a")
    step("a", scope, item)
    work("rest")
""")
    killed(book, "fix a")
    sim.set_env("IS_FIXED", "yes")
    sim.redo("a")
    failed(sim.resume(book), "conflict", 'undo at book.star:5 in the step "a"')
    assert.eq((done(), len(record()["deferred"])), (["fix a"], 1))
    sim.skip("a")
    sim.accept("book.star:5")
    succeeded(sim.resume(book))
    assert.eq((done(), stored()), (["fix a", "rest"], None))

def test_a_call_with_other_values_does_not_take_the_place_of_one_in_a_step():
    book = runbook(ITEMS + '    step("a", scope, item, list(names)[0])\n    work("rest")')
    killed(book, "fix a")
    sim.set_env("NAMES", "b")
    sim.redo("a")
    for _ in range(2):  # the second time, the step is done
        failed(sim.resume(book), "conflict", 'undo at book.star:3 in the step "a"')
    assert.eq(done(), ["fix a", "fix b", "undo b"])
    sim.set_env("NAMES", "a")
    succeeded(sim.roll_back(book))
    assert.eq(done()[3:], ["undo a"])

def test_a_call_that_an_edit_has_renamed_is_missed_as_that():
    text = 'def main():\n    lock("a")\n    defer(undo, "it")\n    work("it")'
    book = runbook(text)
    killed(book, "it")
    failed(sim.roll_back(runbook(text.replace("undo", "work"), book)), "denied", "that it had before the script was edited")

def test_the_items_of_parallel_are_told_apart_in_any_order():
    book = runbook(ITEMS.replace("defer(undo, name)", "defer(lambda: undo(name))") + "    parallel(lambda name: scope(item, name), names, limit = 2)")
    killed(book, "fix b")
    sim.set_env("NAMES", "dacb")
    succeeded(sim.roll_back(book))
    assert.eq((done()[:3], sorted(done()[3:]), stored()), (["fix a", "undo a", "fix b"], ["undo b", "undo c"], None))

def test_what_closes_a_connection_is_not_on_record():
    book = runbook('def main():\n    lock("a")\n    defer(pod.forward("db-0", 80).close)\n    defer(undo, "it")\n    work("it")\n    defer(pod.watch().close)\n    work("rest")')
    killed(book, "rest")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["it", "rest", "undo it"])

def test_a_loop_over_scopes_does_not_fill_the_record():
    book = runbook('def main():\n    lock("a")\n    for i in range(20):\n        scope(defer, str, i)\n    work("it")')
    killed(book, "it")
    assert.lacks(record(), "deferred")
