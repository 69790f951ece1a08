def main(code, words = [], namespace = "shop"):
    defer(print, "deferred")
    print("token", env.get("TOKEN"))
    log.warn("careful")
    if code:
        fail("no good", exit_code = code)
    return {"pods": [p.name for p in pod.list()], "words": words}
