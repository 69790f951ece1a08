def back_up(script, **args):
    sim.pod("db-0")
    sim.add({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "hunter2"}})
    sim.program("pg_dumpall", script)
    file = sim.folder() + "/shop.sql"
    fs.write(file, "good\n")
    run = sim.run("backup.star", target = "db-0", secret = "db", file = file, **args)
    assert.eq("hunter2" in run.stdout + run.stderr + sim.commands()[0].text, False)
    return run.exit_code, fs.read(file)

def test_a_whole_dump_replaces_the_file():
    assert.eq(back_up('[ "$PGPASSWORD" = hunter2 ] && echo new'), (0, "new\n"))

def test_a_failed_dump_does_not():
    assert.eq(back_up("echo half; exit 3"), (3, "good\n"))

def test_nor_does_one_that_fails_in_a_pipeline():
    assert.eq(back_up("echo half; exit 3", command = "pg_dumpall | cat"), (3, "good\n"))

def test_nor_does_a_cut_one():
    sim.cut_exec()
    assert.eq(back_up("echo half; sleep 60; echo rest"), (255, "good\n"))
