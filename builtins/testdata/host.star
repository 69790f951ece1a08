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
