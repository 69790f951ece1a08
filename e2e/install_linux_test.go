//go:build e2e

package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

// shell runs a script in a folder, and returns its output.
func shell(t *testing.T, folder, script string, env ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	stderr := &buffer{}
	cmd.Dir, cmd.Env, cmd.Stderr = folder, append(os.Environ(), env...), stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, stderr)
	}
	return strings.TrimSpace(string(out))
}

// The lab has no kube-proxy, so the pod is told the API server's own address.
const runTheCronJob = `
load("@std/job.star", "run")

def main(server_address):
    cron = k8s.to_dict(k8s.apply(fs.read("../examples/cronjob.yaml"))[-1])
    for verb, resource in [("list", "pods"), ("create", "pods/exec")]:
        while local.exec(["kubectl", "auth", "can-i", verb, "pods", "--subresource=" + resource[5:],
                "--as=system:serviceaccount:%s:flush-caches" % cron["metadata"]["namespace"]], check = False).stdout != "yes\n":
            sleep(0.1)
    spec = cron["spec"]["jobTemplate"]["spec"]
    container = spec["template"]["spec"]["containers"][0]
    host, port = server_address.split(":")
    container.update(env = [
        {"name": "KUBERNETES_SERVICE_HOST", "value": host}, {"name": "KUBERNETES_SERVICE_PORT", "value": port}])
    k8s.patch("pod/bb", patch = {"metadata": {"labels": {"app": "web"}}})
    pod.write("bb", "/bin/cachectl", "#!/bin/sh\necho $1 >/tmp/done", mode = 0o755)
    run({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "flush"}, "spec": spec})
    print(pod.read("bb", "/tmp/done"))

    container["args"] = ["run", "-e", 'load("@std/node.star", "drain"); print(time.from_timestamp(0).in_location("Asia/Tokyo").hour)']
    run({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "zones"}, "spec": spec})
`

func TestAReleaseRunsAnywhere(t *testing.T) {
	needsLab(t)
	folder, c := t.TempDir(), withPods(t)
	shell(t, "..", `go run ./release "$TO" linux/`+runtime.GOARCH, "TO="+folder+"/dist")
	shell(t, folder, `(cd dist; sha256sum -c SHA256SUMS); tar xzf dist/*.tar.gz; ln -s kstar kubectl-kstar
		"$KSTAR_E2E_LAB" import dist/*_image.tar`)
	binary, err := elf.Open(filepath.Join(folder, "kstar"))
	testkit.Must(t, err)
	defer binary.Close()
	wantEqual(t, binary.Section(".interp") == nil && binary.Section(".symtab") == nil, true)
	wantEqual(t, shell(t, folder, `go version -m kstar | awk '$2 == "k8s.io/client-go" { print $3 }'`),
		shell(t, "../release", "go list -m -f '{{.Version}}' k8s.io/client-go", "GOWORK=off"))
	version := strings.Fields(shell(t, folder, "./kstar version"))[1]
	wantEqual(t, shell(t, folder, "cd dist; ls kstar*.gz"), "kstar_"+version+"_linux_"+runtime.GOARCH+".tar.gz")

	out := shell(t, ".", `address=$(kubectl get endpointslice -n default kubernetes -o jsonpath='{.endpoints[0].addresses[0]}:{.ports[0].port}')
		kubectl kstar run --deadline 5m -e "$SCRIPT" --server-address "$address"`,
		"PATH="+folder+":"+os.Getenv("PATH"), "KUBECONFIG="+testkit.WriteKubeconfig(t, c.Kubeconfig(c.Config)),
		"SCRIPT="+runTheCronJob)
	wantEqual(t, out, "flushed 1\nflush\n\n9")
}

// It gets the last commit, and not the working tree.
func TestAnotherModuleCanDependOnAClone(t *testing.T) {
	clone := shell(t, "..", "pwd")
	out := shell(t, t.TempDir(), `
		go mod init example.com/tool
		git -C "$CLONE" show HEAD:examples/embed/main.go >main.go
		commit=$(git -C "$CLONE" rev-parse HEAD)
		go get github.com/kstar-run/kstar@"$commit"
		go build -mod=mod
		./tool 2>&1 || true
		go list -m -f '{{.Version}}' k8s.io/client-go
		GOBIN=$PWD go install github.com/kstar-run/kstar/cmd/kstar@"$commit"
		./kstar run --sim -e 'print(pod.exec("web-0", ["true"]).ok)'
		go version -m kstar | awk '$2 == "k8s.io/client-go" { print $3 }'`,
		"CLONE="+clone, "GOPRIVATE=github.com/kstar-run/kstar", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+clone+".insteadOf",
		"GIT_CONFIG_VALUE_0=https://github.com/kstar-run/kstar")
	wantEqual(t, out, "usage: embed ADDRESS SCRIPT\nv0.35.0\nTrue\nv0.35.0")
}
