"""Files that need a real kernel."""

load("../lib.star", "fails")

def test_a_replaced_file_keeps_its_owner():
    pod.exec("bb", "touch /tmp/owned; chown 1000:2000 /tmp/owned")
    pod.write("bb", "/tmp/owned", "new")
    assert.eq(pod.exec("bb", ["stat", "-c", "%u:%g", "/tmp/owned"]).lines, ["1000:2000"])

def test_a_size_that_the_kernel_makes_up_is_not_held_against_a_file():
    assert.eq(pod.read("bb", "/sys/class/net/lo/mtu"), "65536\n")

def test_a_file_past_the_limit_is_not_sent():
    pod.exec("bb", ["truncate", "-s", "300M", "/tmp/large"])
    fails("limit", "pod.download", pod.read, "bb", "/tmp/large")
    assert.lacks(pod.exec("bb", ["ps"]).stdout, "/tmp/large")

def test_a_link_does_not_lead_into_the_debug_container():
    pod.exec("bb", ["ln", "-s", "/etc", "/tmp/link"])
    session = pod.debug_session("bb")
    fails("invalid", "is a link to /etc", pod.read, session, "/proc/1/root/tmp/link/passwd")
    fails("invalid", "is a link to /etc", pod.write, session, "/proc/1/root/tmp/link/new", "x")

def test_files_that_state_no_size():
    fails("invalid", "states no size", pod.download, "bb", "/proc/sys/net/unix", cluster.folder + "/unix")
    assert.false(fs.exists(cluster.folder + "/unix"))
    pod.upload("bb", "/proc/version", "/tmp/version")
    pod.upload("bb", "/proc/sys/kernel/pty", "/tmp/pty")
    assert.eq([pod.read("bb", "/tmp/version"), pod.read("bb", "/tmp/pty/max")], [fs.read("/proc/version"), fs.read("/proc/sys/kernel/pty/max")])
