"""What the tests of locks share. Each writes its runbook itself, so that it can also edit it."""

PRELUDE = """
def work(name, **options):
    return pod.exec("db-0", ["work", name], **options)

def undo(name):
    return work("undo " + name)
"""

def runbook(text, path = None):
    """Saves a runbook, and returns its path. Its command work takes 5 s, and fails if its word begins with "bad"."""
    if not path:
        sim.pod("db-0")
        sim.program("work", 'sleep 5; echo "$1"; case $1 in bad*) exit 3; esac')
        path = sim.folder() + "/book.star"
    fs.write(path, text + PRELUDE)
    return path

def done():
    """Returns the words with which work has been started."""
    return [c.argv[1] for c in sim.commands()]

def killed(book, word, run = None, **args):
    sim.kill("work " + word)
    assert.eq((run or sim.run)(book, **args).exit_code, 137)

def succeeded(run):
    assert.eq((run.exit_code, run.error), (0, None), run.stderr)
    return run

def failed(run, kind, *parts):
    assert.true(run.error, run.stderr)
    assert.eq(run.error.kind, kind, run.stderr)
    for part in parts:
        assert.contains("%s\n%s" % (run.error.message, run.error.hint), part)
    return run

def stored():
    """Returns the text of the record in the lock a, or None."""
    leases = k8s.list("leases")
    return leases[0].metadata.annotations["kstar.run/record"] if leases else None

def record():
    return json.decode(stored())

def states():
    return {step["name"]: step["state"] for step in record().get("steps", [])}
