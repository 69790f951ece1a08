load("lib.star", "fails", "make_pod", "wait_for")

def debug(*args, **kwargs):
    return pod.debug(image = cluster.image, timeout = "3m", *args, **kwargs)

def added(name):
    return [c.name for c in pod.status(name).containers if c.kind == "ephemeral"]

def test_output_and_code():
    r = debug("bare", "echo one; echo; printf 'no line end'")
    assert.eq((r.stdout, r.exit_code, r.pod), ("one\n\nno line end", 0, "bare"))
    assert.eq(r.container in added("bare"), True)
    err = fails("exit", "exited with code 5: why", debug, "bare", "echo why >&2; exit 5")
    assert.eq((err.result.exit_code, err.result.stdout), (5, "why\n"))

def test_a_log_that_is_followed_has_each_line_once():
    r = debug("bare", "for i in 1 2 3; do yes same | head -n 1000; sleep 1; done")
    assert.eq((len(r.lines), set(r.lines)), (3000, set(["same"])))

def test_text_arrives_literally():
    assert.eq(debug("bare", ["echo", "$$", "$(A)"], env = {"A": "x"}).stdout, "$$ $(A)\n")
    assert.eq(debug("bare", 'echo "$B" "$1"', args = ["$(A)"], env = {"A": "x", "B": "$(A) $$"}).stdout, "$(A) $$ $(A)\n")

def test_refusals_write_nothing():
    debug("bb", ["true"], name = "taken")
    for kind, part, arguments in [
        ("invalid", "did you mean volumeMounts?", {"spec": {"volume_mounts": []}}),
        ("invalid", "securityContext.run_as_user (did you mean runAsUser?)", {"spec": {"securityContext": {"run_as_user": 1}}}),
        ("invalid", "did you mean mountPath?", {"mounts": [{"name": "v", "mount_path": "/v"}]}),
        ("invalid", 'no volume "nope"', {"mounts": {"nope": "/v"}}),
        ("invalid", "want baseline", {"profile": "root"}),
        ("invalid", "no runAsUser", {"user": "target"}),
        ("not_found", 'no container "nope"', {"container": "nope"}),
        ("conflict", "already has a container named taken", {"name": "taken"}),
        ("conflict", "already has a container named main", {"name": "main"}),
    ]:
        assert.eq(fails(kind, part, debug, "bb", ["true"], **arguments).result, None)
    assert.eq(added("bb"), ["taken"])

def test_a_finished_pod_is_refused():
    make_pod("done", schedulerName = "nobody")
    fails("unavailable", "not set up on a node", debug, "done", ["true"])
    cluster.set_status("done", {"phase": "Succeeded"})
    fails("failed", "has finished", debug, "done", ["true"])
    fails("failed", "has finished", pod.exec, "done", ["true"])
    assert.eq(added("done"), [])

def test_a_returned_value_means_that_uid():
    make_pod("twin", schedulerName = "nobody")
    first = pod.status("twin")
    cluster.delete("v1/Pod", "twin")
    make_pod("twin")
    wait_for("twin", lambda p: p.ready)
    fails("not_found", "another has taken its name", debug, first, ["true"])

def test_a_bad_command_cannot_start():
    assert.eq(fails("failed", "no-such-program", debug, "bare", ["no-such-program"]).result.exit_code, None)

def test_concurrent_calls():
    def run(i):
        return debug("bare", ["echo", i], name = "named-%d" % i if i % 2 else None).stdout

    assert.eq(parallel(run, range(8)), ["%d\n" % i for i in range(8)])

def test_one_name_goes_to_one_caller():
    outcomes = parallel(lambda _: catch(debug, "bare", ["true"], name = "contested")[1], range(4))
    assert.eq(sorted([err.kind if err else "" for err in outcomes]), ["", "conflict", "conflict", "conflict"])

def test_without_waiting():
    r = debug("bare", ["sleep", "600"], wait = False)
    assert.eq(r.exit_code, None)
    assert.eq(pod.exec("bare", "echo inside", container = r.container).stdout, "inside\n")

def test_debug_sees_a_shell_less_target():
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "conf"}, "data": {"app.conf": "secret sauce\n"}})
    make_pod("locked", volumes = [{"name": "conf", "configMap": {"name": "conf"}}], containers = [{
        "name": "main",
        "image": cluster.bare_image,
        "securityContext": {"runAsUser": 65532, "runAsGroup": 65532},
        "volumeMounts": [{"name": "conf", "mountPath": "/conf"}, {"name": "conf", "mountPath": "/etc/app.conf", "subPath": "app.conf"}],
    }])
    wait_for("locked", lambda p: p.ready)
    assert.eq(debug("locked", ["cat", "/proc/1/root/etc/app.conf"], user = "target").stdout, "secret sauce\n")
    assert.eq(debug("locked", ["cat", "/mine/app.conf"], mounts = {"conf": "/mine"}).stdout, "secret sauce\n")
    assert.eq(debug("locked", "cat /conf/app.conf; test ! -e /etc/app.conf", mounts = "inherit").stdout, "secret sauce\n")
    fails("invalid", "subPath", debug, "locked", ["true"], mounts = [{"name": "conf", "mountPath": "/x", "subPath": "app.conf"}])
