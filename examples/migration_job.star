"""Run a migration as a Job, show its log as it comes, and exit with its code.

The Job is named after the version, so the same command line joins it and never runs it twice.

    kstar run migration_job.star --image shop/db:42 --version 42 --command 'migrate up 42'
"""

load("@std/job.star", "run")

def main(image, version, command, timeout = "1h"):
    container = {"name": "migrate", "image": image, "command": ["sh", "-c", command.replace("$", "$$")]}  # the kubelet halves $$
    run({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "migrate-" + version},
        "spec": {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    }, timeout = timeout)
