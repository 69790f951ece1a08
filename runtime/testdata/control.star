"""catch, fail and parallel."""

assert.eq(catch(lambda a, fn: a + fn, 1, fn = 2), (3, None))

value, err = catch(fail, "no", 7, sep = "-")
assert.eq((value, err.kind, err.message, err.result, err.hint), (None, "script", "no-7", None, None))
assert.eq(catch(fail, err)[1], err)
assert.eq(catch(fail, "while x:", err)[1].message, "while x: no-7")
assert.eq(catch(fail, "gone", kind = "lost")[1].kind, "lost")
assert.eq(json.decode(json.encode(err))["message"], "no-7")

# Globals stay mutable, in threads too.
log_ = []

def work(item):
    log_.append("start %s" % item)
    if item == "bad":
        fail("bad item")
    sleep(item)
    log_.append("end %s" % item)
    return item

assert.eq(parallel(work, ["30ms", "1ms"]), ["30ms", "1ms"])
assert.eq(parallel(work, []), [])

log_.clear()
_, err = catch(parallel, work, ["10ms", "bad", "1ms"], limit = 2)
assert.eq((err.message, log_), ("bad item", ["start 10ms", "start bad", "end 10ms"]))

log_.clear()
_, err = catch(parallel, lambda item: catch(work, item) if item == "1h" else work(item), ["1h", "bad"], on_error = "cancel")
assert.eq((err.message, log_), ("bad item", ["start 1h", "start bad"]))

counts = {"now": 0, "most": 0}

def crowd(_):
    counts["now"] += 1
    counts["most"] = max(counts.values())
    sleep("1ms")
    counts["now"] -= 1

parallel(crowd, range(50), limit = 3)
assert.eq((counts["now"], counts["most"] <= 3), (0, True))
assert.eq(parallel(lambda i: sum(parallel(lambda j: i * j, range(40))), range(40))[39], 39 * 780)

def nest(depth):
    return nest(depth - 1) if depth else "bottom"

assert.eq(nest(990), "bottom")
assert.eq(catch(nest, 1000)[1].kind, "limit")

def nest_threads(depth):
    parallel(nest_threads, [depth + 1])

assert.eq(catch(nest_threads, 0)[1].kind, "limit")
assert.eq(catch(lambda: list(range(1 << 62)))[1].kind, "limit")

# scope, on_failure and retry.
order = []

def step(name, error = None):
    defer(order.append, "deferred " + name)
    on_failure(lambda err: order.append("undo %s after %s" % (name, err.kind)))
    parallel(lambda _: defer(order.append, "thread " + name), [0])
    if error:
        fail("no", kind = error)
    return name

assert.eq(scope(step, "a"), "a")
assert.fails("lost", scope, step, "b", error = "lost")
assert.eq(order, ["thread a", "deferred a", "thread b", "undo b after lost", "deferred b"])
assert.eq(assert.fails("script", scope, lambda: defer(fail, "late")).message, "late")

def flaky(times, kind):
    order.append(time.now())
    if len(order) < times:
        fail("not yet", kind = kind)
    return len(order)

order.clear()
assert.eq(retry(lambda: flaky(4, "unavailable"), delay = "20s"), 4)
assert.eq([int((b - a).seconds) for a, b in zip(order, order[1:])], [20, 40, 60])
for kind, options, calls in [("lost", {}, 1), ("exit", {"on": ["exit"], "attempts": 3}, 3)]:
    order.clear()
    assert.fails(kind, retry, lambda: flaky(9, kind), **options)
    assert.eq(len(order), calls)
assert.fails("denied", confirm, "sure?")

def cancelled(i):
    on_failure(lambda _: (sleep(1), order.append(i)))
    sleep(1 + 60 * i)
    fail("no")

order.clear()
catch(parallel, lambda i: scope(cancelled, i), [0, 1], on_error = "cancel")
assert.eq(order, [0, 1])

# wait_until gives the first true value, and a timeout the last.
began, answers = time.now(), ["yes", None, 0]
assert.eq((wait_until(answers.pop, every = "2s"), time.now() - began), ("yes", duration("4s")))
began = time.now()
_, err = catch(wait_until, lambda: [], timeout = "5s", every = "2s")
assert.eq((err.kind, err.result, err.message.endswith("was []"), time.now() - began), ("timeout", [], True, duration("5s")))
assert.eq(catch(wait_until, lambda: fail("no", kind = "lost"))[1].cause, "lost")

# A table goes by the width of its characters.
assert.eq(text.table([{"a": "日本語", "b": 1}, {"a": "e\u0301", "b": 2}]), "A        B\n日本語   1\ne\u0301        2")
