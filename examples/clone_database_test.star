def clone(dump):
    for name, rows in [("db-0", "a\nb\nc\n"), ("copy-0", "old\n")]:
        sim.pod(name)
        sim.file(name, "/tmp/rows", rows)
    sim.program("pg_dump", dump)
    sim.program("psql", "cat >/tmp/transaction && sleep 1 && mv /tmp/transaction /tmp/rows")
    sim.answer(True)
    sim.after_failure(lambda: rows_of_copy() in ("old\n", "a\nb\nc\n", "a\n"))
    return sim.run("clone_database.star", source = "db-0", destination = "copy-0", check = "wc -l </tmp/rows")

def rows_of_copy():
    return pod.read("copy-0", "/tmp/rows")

def test_a_whole_dump_is_restored():
    run = clone("head -n 2 /tmp/rows; sleep 5; tail -n 1 /tmp/rows")
    assert.eq((run.exit_code, rows_of_copy()), (0, "a\nb\nc\n"))

def test_half_of_a_dump_is_not():
    assert.eq((clone("head -n 2 /tmp/rows; sleep 5; exit 3").exit_code, rows_of_copy()), (3, "old\n"))

def test_a_copy_that_differs_is_no_success():
    assert.contains(clone("head -n 1 /tmp/rows").error.message, 'its check gives "1"')
