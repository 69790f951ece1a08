"""Random runbooks, many of them wrong, which are killed and recovered at random.

Each closes some gates, works behind them, and has deferred calls that open them again. Whatever it gets wrong, no attempt
may succeed or drop its record while a gate is closed, work behind one that is open, or do work twice without a person's word.
"""

load("lib.star", "done", "runbook", "stored")

HELPERS = """
def get(gate):
    return k8s.get("cm/gates").data.get(gate, "open")

def put(gate, state):
    sleep("1s")
    k8s.patch("cm/gates", {"data": {gate: state}})
    sleep("1s")

def put_all(states):
    for gate, state in states.items():
        put(gate, state)

def check(name, i = 1):
    if env.get("BROKEN", "") == name and i == 1:
        fail("broken")

def close_and_open(gate, i):
    step("close %s %d" % (gate, i), put, gate, "closed")
    step("open %s %d" % (gate, i), put, gate, "open")

def work_behind(gates, name):
    check(name)
    work(name if all([get(gate) == "closed" for gate in gates]) else "exposed")
"""

RIGHT_WAYS = [
    ['defer(put, "@", "open")', 'step("close @", put, "@", "closed")'],
    ['defer(put, "@", remember("@", get("@")))', 'step("close @", put, "@", "closed")'],
    ["@ = {}", "defer(put_all, @)", '@["@"] = remember("@", get("@"))', 'step("close @", put, "@", "closed")'],
]

WRONG_WAYS = [
    ['defer(put, "@", get("@"))', 'put("@", "closed")'],
    ['defer(put, "@", get("@"))', 'step("close @", put, "@", "closed")'],
    ["@ = {}", "defer(put_all, @)", '@["@"] = get("@")', 'put("@", "closed")'],
    ["@ = {}", "defer(put_all, @)", 'step("close @", lambda: (@.update(@ = "open"), put("@", "closed")))'],
    ['if get("@") == "open":', '    defer(put, "@", "open")', '    put("@", "closed")'],
]

# Each of these has a call that is alike for every item.
LOOPS = [
    ["def @(i):", '    check("@", i)', '    on_failure(lambda _: put("@", "open"))', '    close_and_open("@", i)', "[scope(@, i) for i in range(3)]"],
    ["def @(i):", '    step("wait @ %d" % i, sleep, 3 - i)', "    shut = {}", "    defer(put_all, shut)", '    shut["@-%d" % i] = "open"',
     '    step("@ %d" % i, put, "@-%d" % i, "closed")', "parallel(lambda i: scope(@, i), range(3), limit = 2)"],
    ["@ = {}", "defer(put_all, @)", "for i in range(3):", '    check("@", i)', '    @["@"] = "open"', '    close_and_open("@", i)', "    @.clear()"],
]

CALLS = ["scope(@)", 'step("@", scope, @)', "parallel(scope, [@])"]

def dice(seed):
    state = [seed]

    def below(n):
        state[0] = (state[0] * 6364136223846793005 + 1442695040888963407) % (1 << 64)
        return (state[0] >> 33) % n

    return struct(below = below, pick = lambda items: items[below(len(items))])

def write_body(random, ways, names, gates, depth):
    lines = []
    for _ in range(2 + random.below(2)):
        name, choice = "n%d" % len(names), random.below(4 if depth < 2 else 3)
        names.append(name)
        if choice == 0:
            added, gates = random.pick(ways), gates + [name]
        elif choice == 1:
            added = ['step("@", work_behind, %r, "@")' % gates]
        elif choice == 2:
            added = random.pick(LOOPS)
        else:
            added = ["def @():"] + write_body(random, ways, names, gates, depth + 1) + [random.pick(CALLS)]
        lines += ["    " + line.replace("@", name) for line in added]
    return lines

def closed_gates():
    return [gate for gate, state in k8s.get("cm/gates").data.items() if state == "closed"]

def look_after(seed, ways):
    """Plays the person on call, and reports whether the run has been completed."""
    random, names = dice(seed), []
    text = "\n".join(["def main():", '    lock("a")'] + write_body(random, ways, names, [], 0)) + "\n"
    book, story = runbook(text + HELPERS), ["seed %d" % seed, text]
    sim.add("{apiVersion: v1, kind: ConfigMap, metadata: {name: gates}, data: {none: open}}")
    allowed, attempt = {name: 1 for name in names}, sim.run
    for number in range(16):
        sim.set_env("BROKEN", random.pick(names) if number < 3 and random.below(3) == 0 else "")
        run = attempt(book) if number > 2 else with_a_kill(attempt, book, random.below(45) + 0.5)
        story.append("%s: %d\n%s" % (attempt, run.exit_code, run.stderr))
        told = "\n".join(story)
        if run.exit_code == 0 or not stored():
            assert.eq(closed_gates(), [], told)
        assert.eq([word for word in done() if len([w for w in done() if w == word]) > allowed.get(word, 0)], [], told)
        if run.exit_code == 0 and attempt != sim.roll_back:
            assert.eq(stored(), None, told)
            return True
        unknown = re.findall(r'(?m)^  "([^"]+)" ', run.error.message) if run.error and run.error.kind == "lost" else []
        for name in unknown:
            sim.redo(name)
            allowed[name] = len([word for word in done() if word == name]) + 1
        if not stored():  # the run is over, and the next is a new one
            allowed = {name: len([word for word in done() if word == name]) + 1 for name in names}
        attempt = sim.resume if unknown or run.exit_code == 0 else random.pick([sim.resume, sim.roll_back])
    return False

def with_a_kill(attempt, book, seconds):
    """Makes an attempt, which is killed if it lasts for that long."""
    runs = []
    parallel(lambda job: job(), [lambda: runs.append(attempt(book)), lambda: sleep(seconds) or runs or sim.kill()])
    return runs[0]
