"""Look inside a pod that has no shell: its processes, its listening ports and, if asked, files.

This adds one debug container, which Kubernetes keeps in the pod's spec for good.
To read the files of a target that is not root, pass --uid with its number, or --uid target
if its security context has one.

    kstar run inspect.star --target deploy/web --file /etc/app.conf
"""

LOOK = """
echo '# processes'; ps
echo '# listening'; netstat -ltun
for file; do
    echo "# $file"; cat "/proc/1/root/$file" || missing=1
done
exit "${missing:-0}"
"""

def main(target, container = None, file = [], uid = None):
    pod.debug(target, LOOK, args = file, container = container, user = uid, echo = True)
