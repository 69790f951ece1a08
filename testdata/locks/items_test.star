"""How a later attempt tells apart the deferred calls of a loop."""

load("lib.star", "done", "failed", "killed", "record", "runbook", "succeeded")

def test_an_earlier_item_does_not_use_up_the_call_of_a_later_one():
    book = runbook("""
def item(node):
    if node == env.get("SICK", ""):
        fail("not healthy")
    on_failure(lambda _: undo("stop"))
    step(node, work, node)

def main():
    lock("a")
    for node in ["a", "b"]:
        scope(item, node)
""")
    killed(book, "b")
    sim.skip("b")
    sim.set_env("SICK", "b")
    failed(sim.resume(book), "script")
    sim.set_env("SICK", "")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["a", "b", "undo stop"])

def test_values_that_come_and_go_count_only_at_the_last_time():
    book = runbook("""
def main():
    lock("a")
    stopped = []
    defer(lambda: [undo(name) for name in stopped])
    for node in ["a", "b"]:
        stopped.append("app")
        step(node, work, node)
        stopped.clear()
        step("rest " + node, sleep, "1s")
        if node == env.get("LAST", ""):
            fail("not healthy")
""")
    killed(book, "b")
    sim.skip("b")
    sim.set_env("LAST", "a")
    failed(sim.resume(book), "script")
    sim.set_env("LAST", "")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["a", "b", "undo app"])

def test_an_item_that_overtakes_another_does_not_use_up_its_call():
    book = runbook("""
def item(node):
    if node["name"] == "a":
        step("drain", work, "drain")
    stopped = []
    defer(lambda: [undo(name) for name in stopped])
    stopped.append(node["name"])
    step(node["name"], work, node["name"])

def main():
    lock("a")
    parallel(lambda node: scope(item, node), [{"name": "a"}, {"name": "b"}])
""")
    killed(book, "b")
    succeeded(sim.roll_back(book))
    assert.eq([word for word in done() if word.startswith("undo")], ["undo b"])

def test_an_item_is_known_without_its_results_and_its_code():
    text = """
TIMEOUT = "1m"

def upgrade(node, report):
    defer(undo, "silence")
    step(node, lambda: report.append(work(node, timeout = TIMEOUT).stdout))

def main():
    lock("a")
    report = []
    for node in ["a", "b"]:
        scope(upgrade, node, report)
"""
    book = runbook(text)
    killed(book, "b")
    succeeded(sim.roll_back(runbook(text.replace("1m", "5m"), book)))
    assert.eq(done(), ["a", "undo silence", "b", "undo silence"])

def test_the_call_of_an_item_that_is_gone_needs_a_word():
    book = runbook("""
def item(node):
    defer(undo, "silence")
    step(node, work, node)

def main():
    lock("a")
    scope(item, env.get("NODE", "a"))
""")
    killed(book, "a")
    sim.set_env("NODE", "b")
    failed(sim.roll_back(book), "conflict", "undo at book.star:3 within the function and for the item that it had")
    sim.accept("book.star:3")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["a", "undo silence"])

def test_objects_of_two_kinds_differ_although_they_have_one_name():
    book = runbook("""
def item(obj):
    defer(lambda: undo(obj.kind))
    step(obj.kind, work, obj.kind)

def main():
    lock("a")
    for ref in ["configmap/web", "serviceaccount/web"]:
        scope(item, k8s.get(ref))
""")
    for kind in ["ConfigMap", "ServiceAccount"]:
        sim.add({"apiVersion": "v1", "kind": kind, "metadata": {"name": "web"}})
    killed(book, "ServiceAccount")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["ConfigMap", "undo ConfigMap", "ServiceAccount", "undo ServiceAccount"])

def killed_in_the_second_of_a_loop_that_passes_over_the_first():
    book = runbook("""
def main():
    lock("a")
    state = {"paused": False}
    defer(lambda: state["paused"] and undo("pause"))
    for node in ["a", "b"]:
        if k8s.get("cm/" + node).data["version"] == "2":
            continue
        state["paused"] = True
        step(node, work, node)
        step("mark " + node, k8s.patch, "cm/" + node, {"data": {"version": "2"}})
        state["paused"] = False
        step("rest " + node, sleep, "1s")
""")
    for name in ["a", "b"]:
        sim.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"version": "1"}})
    killed(book, "b")
    return book

def test_a_roll_back_need_not_see_values_come_and_go():
    succeeded(sim.roll_back(killed_in_the_second_of_a_loop_that_passes_over_the_first()))
    assert.eq(done(), ["a", "b", "undo pause"])

def test_a_resume_need_not_see_values_come_and_go():
    book = killed_in_the_second_of_a_loop_that_passes_over_the_first()
    sim.redo("b")
    succeeded(sim.resume(book))
    assert.eq(done(), ["a", "b", "b"])

def test_a_failed_call_is_not_replaced_by_one_with_other_values():
    book = runbook("""
def main():
    lock("a")
    todo = ["good", "bad"]

    def take_one():
        stopped = []
        defer(lambda: [work(name) for name in stopped])
        stopped.append(todo.pop())

    _ = [catch(scope, take_one) for _ in range(2)]
    fail("one has failed")
""")
    failed(sim.run(book), "script")
    assert.eq((done(), [call.get("finished", False) for call in record()["deferred"]]), (["bad", "good"], [False]))

def test_a_roll_back_goes_no_further_than_the_defer_at_which_it_has_caught_up():
    book = runbook("""
def item(node, drained):
    defer(undo, "silence")
    drained.append(node)
    step(node, work, node)
    drained.remove(node)

def main():
    lock("a")
    drained, stopped = [], []
    defer(lambda: [undo(name) for name in drained])
    defer(lambda: [undo(name) for name in stopped])
    stopped.append("app")
    scope(item, "a", drained)
    step("migrate", work, "migrate")
""")
    killed(book, "migrate")
    succeeded(sim.roll_back(book))
    assert.eq(done(), ["a", "undo silence", "migrate", "undo app"])
