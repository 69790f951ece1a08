"""The runbook whose records are in leases.yaml. Those have digests of this text, so never edit either."""

PROGRAM = "work"

def work(word):
    return pod.exec("db-0", [PROGRAM, word])

def item(p, *_):
    defer(lambda: work("undo " + p.name))
    step("inner", work, "inner")
    work("fix " + p.name)

def main(name, count = 3, tags = ["a"], *words):
    lock(name)
    kept = remember("kept", {"z": [1, 2.0, None], "a": env.get("VALUE")})
    growing = []
    on_failure(lambda err, count = count: print("failed:", err.cause, growing))
    db = k8s.get("pod/db-0")
    defer(lambda *args, **kwargs: work("undo"), kept, db, db.metadata.labels, struct(a = b"a"), set([len]), duration("1s"), at = time.now())
    print(kept)
    growing.append(True)
    step("done", work, "done")
    growing.clear()
    step("file", fs.write, "absent-later.sql", "")
    growing.append(True)
    _ = catch(step, "open", k8s.scale, "deploy/absent", replicas = 1)
    parallel(lambda p: step("item " + p.name, scope, item, p, {"name": 1, "a": 2}, growing), pod.list("app=db"))
