def main():
    for number in range(10):
        name = "web-%d" % number
        pod.exec(name, ["flush"])  # which reads the pod first
        k8s.patch("pod", name, {"metadata": {"labels": {"flushed": "yes"}}})
