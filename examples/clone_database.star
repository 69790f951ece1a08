"""Copy a database from one pod to another, with no file in between, and compare the two.

If the dump fails or is cut off, the restore is killed before it sees the end of its input, so it commits nothing.

    kstar run clone_database.star --source sts/db --destination sts/db-copy --check 'psql -Atc "select count(*) from orders"'
"""

def main(source, destination, check, dump = "pg_dump --clean --if-exists", restore = "psql -q -1 -v ON_ERROR_STOP=1 -f -"):
    original, copy = pod.status(source), pod.status(destination)
    if original.uid == copy.uid:
        fail("the source and the destination are both", original.name)
    if not confirm("Replace the database of %s with that of %s?" % (copy.name, original.name)):
        exit(1)

    pod.exec(copy, restore, stdin = pod.stream(original, dump, read_only = True))

    want, got = [pod.exec(p, check, read_only = True).stdout.strip() for p in (original, copy)]
    if got != want:
        fail("the copy is restored, but its check gives %r, and the source's %r" % (got, want))
    print("%s is a copy of %s: both give %s" % (copy.name, original.name, got))
