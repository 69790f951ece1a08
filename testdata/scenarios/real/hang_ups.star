"""What is left in a container when a reader goes."""

def await_idle():
    for _ in range(300):
        left = [line for line in pod.exec("bb", ["ps", "-o", "stat,comm"]).lines[1:] if not line.startswith("Z")]
        if len(left) == 2:  # the container's own process, and ps
            return
        sleep("200ms")
    fail("these are left:", left)

def test_a_stream_that_is_closed_leaves_nothing():
    for command in (["yes"], "yes | cat", "while echo y; do sleep 0.1; done"):
        stream = pod.stream("bb", command)
        stream.expect("y")
        stream.close()
    await_idle()
