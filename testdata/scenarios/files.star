"""Reading, writing and copying files."""

load("lib.star", "fails")

ODD = "-rf $(x) `y` 'a\" *\\ é\nline"

def mode_of(path):
    """Returns whether a container's file can be run, which is all that the simulator's shell can tell."""
    return pod.exec("bb", ["test", "-x", path], check = False).ok

def test_every_byte_goes_there_and_back():
    content = bytes(list(range(256)) * 1000)
    pod.write("bb", "new/folder/" + ODD, content)
    assert.eq(pod.read("bb", "new/folder/" + ODD, binary = True), content)
    assert.eq(pod.exec("bb", ["ls", "-A", "new"]).lines, ["folder"])

def test_an_empty_file():
    pod.write("bb", "empty", "")
    assert.eq(pod.read("bb", "empty"), "")

def test_a_write_keeps_the_mode_unless_given_one():
    pod.write("bb", "tool", "1", mode = 0o755)
    pod.write("bb", "tool", "2")
    assert.eq((pod.read("bb", "tool"), mode_of("tool")), ("2", True))
    pod.write("bb", "tool", "3", mode = 0o600)
    assert.eq(mode_of("tool"), False)

def test_a_name_need_not_be_utf8():
    name = "latin-" + "é"[:1] + "\\c\n"
    pod.write("bb", name, "x")
    assert.eq(pod.read("bb", name), "x")
    assert.eq(pod.exec("bb", 'cat "$NAME"', env = {"NAME": name}).stdout, "x")
    fails("invalid", "NUL", pod.write, "bb", "a\0b", "x")

def test_a_name_that_can_only_be_a_folder_is_not_written():
    for path in ("unmade/", "unmade/.", "unmade/.."):
        fails("invalid", "names a folder", pod.write, "bb", path, "x")

def test_a_missing_path_leaves_nothing():
    fails("not_found", "has no file", pod.read, "bb", "/no/such")
    fails("not_found", "has no file", pod.download, "bb", "/no/such", cluster.folder + "/missing/copy")
    assert.eq(fs.exists(cluster.folder + "/missing"), False)
    fails("not_found", "cannot read", pod.upload, "bb", cluster.folder + "/missing", "copy")

def test_a_folder_goes_there_and_back():
    source, copy = cluster.folder + "/source", cluster.folder + "/deep/copy"
    names = ["a", ".hidden", "..data/b", "sub/" + ODD, "long/" + "x" * 200]
    for name in names:
        fs.write(source + "/" + name, name, mode = 0o755 if name == "a" else 0o640)
    pod.upload("bb", source, "up/-tree")
    assert.eq((mode_of("up/-tree/a"), mode_of("up/-tree/.hidden")), (True, False))
    pod.download("bb", "up/-tree/", copy)
    assert.eq([fs.read(copy + "/" + name) for name in names], names)
    assert.eq(fs.glob(cluster.folder + "/deep/*"), [copy])

def test_a_folder_that_exists_keeps_the_rest():
    here = cluster.folder + "/merged"
    for name in ("sub/both", "sub/local"):
        fs.write(here + "/" + name, "local")
    for name in ("sub/both", "sub/remote"):
        pod.write("bb", "merged/" + name, "remote")
    pod.upload("bb", here, "merged")
    assert.eq(pod.exec("bb", "cat merged/sub/*; ls -A merged").stdout, "locallocalremotesub\n")
    pod.exec("bb", "echo new >merged/sub/both; rm merged/sub/local")
    pod.download("bb", "merged", here)
    assert.eq([fs.read(path) for path in fs.glob(here + "/*/*")], ["new\n", "local", "remote"])

def test_a_folder_on_one_side_stops_it_all():
    here = cluster.folder + "/clash"
    fs.write(here + "/a", "local")
    fs.write(here + "/z/file", "local")
    pod.write("bb", "clash/a", "remote")
    pod.write("bb", "clash/z", "remote")
    fails("invalid", "folder on only one side", pod.upload, "bb", here, "clash")
    fails("invalid", "folder on only one side", pod.download, "bb", "clash", here)
    assert.eq((fs.read(here + "/a"), pod.read("bb", "clash/a")), ("local", "remote"))
    assert.eq((len(fs.glob(here + "/*")), pod.exec("bb", "ls -A clash").lines), (2, ["a", "z"]))

def test_the_second_path_names_the_copy():
    fs.write(cluster.folder + "/one/file", "x")
    pod.exec("bb", "mkdir -p taken")
    fails("invalid", "the file itself", pod.upload, "bb", cluster.folder + "/one/file", "taken")
    fails("invalid", "the file itself", pod.write, "bb", "untaken/", "x")
    fails("invalid", "it is a folder", pod.read, "bb", "taken")
    fails("invalid", "no regular file", pod.read, "bb", "/dev/zero")
    pod.write("bb", "plain", "x")
    fails("invalid", "not a regular file", pod.download, "bb", "plain", cluster.folder + "/one")
    fails("invalid", "a file of that name", pod.download, "bb", "taken", cluster.folder + "/one/file")

def test_exclude_leaves_out_names_and_paths():
    source = cluster.folder + "/chosen"
    kept = ["a", "deep/cache/b", "sub/deeper/c.txt", "tests/x.py"]
    for name in kept + [".hidden", "sub/.hidden", "cache/b", "sub/c.txt", "x.log", "deep/y.log/z", "test_x.py"]:
        fs.write(source + "/" + name, name)
    exclude = [".*", "./cache/", "sub/*.txt", "*.[!p]og", "test*.py"]
    pod.upload("bb", source, "chosen/all")
    pod.download("bb", "chosen/all", source + "-down", exclude = exclude)
    pod.upload("bb", source, "chosen/some", exclude = exclude)
    pod.download("bb", "chosen/some", source + "-up")
    for copy in (source + "-down/", source + "-up/"):
        found = [path.removeprefix(copy) for depth in ("*", "*/*", "*/*/*") for path in fs.glob(copy + depth)]
        assert.eq(sorted(found), sorted(kept + ["deep", "deep/cache", "sub", "sub/deeper", "tests"]))
    for pattern in ("[", "**/a", "/chosen/a", "../a", ""):
        fails("invalid", "exclude", pod.download, "bb", "chosen", source, exclude = pattern)
