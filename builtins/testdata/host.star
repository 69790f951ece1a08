"""fs, http and local."""

def test_files():
    path = DIR + "/new/folder/a b.txt"
    assert.false(fs.exists(path))
    fs.write(path, "\ufeffé")
    assert.eq((fs.exists(path), fs.read(path), fs.read(path, binary = True)), (True, "é", b"\xef\xbb\xbf\xc3\xa9"))
    modes = []
    for mode in (None, 0o755, None):
        fs.write(path, b"\xff", mode = mode)
        modes.append(local.exec(["ls", "-l", path]).stdout[:10])
    assert.eq((modes, fs.glob(DIR + "/new/*/*")), (["-rw-------", "-rwxr-xr-x", "-rwxr-xr-x"], [path]))
    for read in (fs.read, fs.open):
        assert.fails("not_found", read, DIR + "/nope")
    assert.false(fs.exists(path + "/below"))
    local.exec(["ln", "-s", "nowhere", DIR + "/dangling"])
    for place in (DIR, DIR + "/made/", DIR + "/dangling"):
        assert.fails("invalid", fs.write, place, "")
    assert.false(fs.exists(DIR + "/made"))
    assert.fails("invalid", fs.glob, "**/*.yaml")
    local.exec(["dd", "if=/dev/null", "of=" + path, "bs=1048576", "seek=300"])
    assert.fails("limit", fs.read, path)
    file = fs.open(path)
    assert.eq([int(local.exec(["wc", "-c"], stdin = file).stdout) for _ in range(2)], [300 << 20] * 2)

def test_local_programs():
    r = local.exec('cat; echo "$A" >&2; exit 3', stdin = TOKEN, env = {"A": "b"}, check = False)
    assert.eq((r.stdout, r.stderr, r.exit_code, r.pod), ("hunter2", "b\n", 3, None))
    assert.eq(local.exec(["printf", "%s|", "$HOME", "a b"], workdir = "/").stdout, "$HOME|a b|")
    for command, code in [("exit 4", 4), ("kill -9 $$", 137), (["no-such-program"], 127), (["/etc/passwd"], 126)]:
        assert.eq(assert.fails("exit", local.exec, command).result.exit_code, code)
    assert.fails("invalid", local.exec, ["true"], workdir = DIR + "/nope")
    assert.eq(assert.fails("limit", local.exec, ["yes"], max_output = 3).result.stdout, "y\ny")
    assert.eq(assert.fails("timeout", local.exec, ["sleep", "600"], timeout = 0.1).result.exit_code, None)
    assert.fails("lost", local.exec, "sleep 20 & exit 3", check = False)
    local.exec("echo good", stdout_file = DIR + "/dump")
    local.exec("echo bad; false", stdout_file = DIR + "/dump", check = False)
    assert.eq(fs.read(DIR + "/dump"), "good\n")

def test_requests():
    r = http.post(URL + "/echo", json = {"a": 1}, headers = {"x-token": "Bearer " + TOKEN})
    assert.eq((r.status, r.ok, r.json()), (200, True, ["POST", "Bearer hunter2", '{"a":1}']))
    assert.contains(r.headers["content-type"], "text/plain")
    assert.eq(http.request("put", URL + "/echo", body = TOKEN).json(), ["PUT", "", "hunter2"])
    assert.eq(http.get(URL + "/status/500", check = False).ok, False)
    assert.fails("invalid", http.get, URL, headers = {"A": "b\r\nC: d"})

def test_only_what_may_be_repeated_is_unavailable():
    for path, after_get, after_post in [
        ("/status/400", "invalid", "invalid"),
        ("/status/403", "forbidden", "forbidden"),
        ("/status/404", "not_found", "not_found"),
        ("/status/409", "conflict", "conflict"),
        ("/status/429", "unavailable", "unavailable"),
        ("/status/502", "unavailable", "lost"),
        ("/cut", "unavailable", "lost"),
    ]:
        assert.fails(after_get, http.get, URL + path)
        assert.fails(after_post, http.post, URL + path)
    assert.eq(assert.fails("not_found", http.get, URL + "/status/404").result.text, "why\n")
    assert.fails("timeout", http.get, URL + "/hang", timeout = 0.1)
    assert.fails("unavailable", http.post, CLOSED)

def test_an_error_shows_no_more_than_the_host():
    for url in (CLOSED + "/hunter2", URL + "/status/404?hunter2", URL + "/status/302?to=/hunter2/%25zz", "hunter2", "http://hunter2\n"):
        assert.lacks(catch(http.get, url)[1].message, "hunter2")

def test_redirects():
    token = {"X-Token": TOKEN}
    assert.eq(http.post(URL + "/status/307?to=/echo", body = "b", headers = token).json(), ["POST", "hunter2", "b"])
    assert.eq(http.get(URL + "/status/302?to=" + OTHER + "/echo", headers = token).json(), ["GET", "", ""])
    assert.fails("invalid", http.post, URL + "/status/307?to=" + OTHER + "/echo", body = TOKEN)
    assert.fails("invalid", http.post, URL + "/status/301?to=/echo")
    assert.eq(http.post(URL + "/status/303?to=/echo").json()[0], "GET")

def test_folders_are_made_and_removed():
    top = DIR + "/backups"
    for _ in range(2):
        fs.mkdir(top + "/old/empty", mode = 0o700)
    assert.eq(local.exec(["ls", "-ld", top + "/old/empty"]).stdout[:10], "drwx------")
    fs.write(top + "/kept/file", "")
    local.exec(["ln", "-s", top + "/kept", top + "/old/link"])
    for path in (top + "/old", top + "/", top + "/.", top + "/old/.."):
        assert.fails("invalid", fs.remove, path, recursive = path != top + "/old")
    fs.remove(top + "/old/empty")
    fs.remove(top + "/old", recursive = True)
    assert.eq(fs.glob(top + "/*/*"), [top + "/kept/file"])
    assert.fails("not_found", fs.remove, top + "/old", recursive = True)
    fs.remove(top + "/old", missing_ok = True)
    assert.fails("failed", fs.mkdir, top + "/kept/file")

def test_quantities():
    texts = ["1Gi", "250m", "1.5", "1e3", "0.5Ki", "-2k", "100n", "9E", " 3\n", 7]
    assert.eq(str([k8s.quantity(t) for t in texts]), "[1073741824, 0.25, 1.5, 1000, 512, -2000, 1e-07, 9000000000000000000, 3, 7]")
    for wrong in ("", "1GB", "Gi", "1e999999999", "1 Gi"):
        assert.fails("invalid", k8s.quantity, wrong)
