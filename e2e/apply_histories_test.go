//go:build e2e

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/runtime"
)

var applySeeds = flag.Uint64("apply-seeds", 18, "how many random histories of an object end in an apply")

func TestApplyLeavesWhatKubectlApplyMakesOfTheManifest(t *testing.T) {
	w := newWriter(t)
	client, log := connectWithLog(t, w.Cluster, w.Config)
	w.runtime = runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
	outcomes := map[string]int{}
	for seed := range *applySeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			own := *w
			own.t = t
			h := &objectHistory{
				writer: &own, client: client, log: log, random: rand.New(rand.NewPCG(seed, 0)), outcomes: outcomes,
				kind: []string{"Deployment", "Service", "Secret"}[seed%3], name: fmt.Sprint("seed-", seed),
			}
			h.begin(seed / 3)
			defer w.Delete(h.resource(), h.name)
			for range h.random.IntN(5) {
				h.change()
			}
			h.checkApply(false)
			h.checkApply(true)
		})
	}
	t.Log(outcomes)
	for _, outcome := range []string{"applied", "conflict", "taken over"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no apply has ended as %q", outcome)
		}
	}
}

// An objectHistory is a random series of writes to one object, by kstar and by kubectl.
type objectHistory struct {
	*writer
	client     *core.Client
	log        *buffer
	random     *rand.Rand
	kind, name string
	outcomes   map[string]int

	steps      []string
	hasApplied bool // kstar has
	mayWarn    bool // kubectl has stated the object after that
	isPatched  bool // it has the label "patched", which no manifest has
}

func (h *objectHistory) resource() string {
	if h.kind == "Deployment" {
		return "apps/v1/Deployment"
	}
	return "v1/" + h.kind
}

func (h *objectHistory) pick(choices ...string) string { return choices[h.random.IntN(len(choices))] }

// some returns most of the parts, as the entries of a JSON list or object.
func (h *objectHistory) some(parts ...string) (entries string) {
	for _, part := range parts {
		if h.random.IntN(3) > 0 {
			entries += ", " + part
		}
	}
	return entries
}

// manifest returns a new version of the object. Each has the fields that change patches.
func (h *objectHistory) manifest() string {
	version, body := "v1", ""
	switch h.kind {
	case "Secret":
		body = fmt.Sprintf(`%q: {"kept": %q%s}`, h.pick("data", "stringData"), h.pick("MQ==", "Mg=="),
			h.some(`"a": "YQ=="`, fmt.Sprintf(`"b": %q`, h.pick("MQ==", "Mg=="))))
	case "Service":
		body = fmt.Sprintf(`"spec": {"selector": {"app": %q%s}, "ports": [{"name": "web", "port": %s%s}%s]%s}`,
			h.pick("a", "b"), h.some(`"tier": "web"`), h.pick("80", "80", "8080"), h.some(`"targetPort": 9000`),
			h.some(`{"name": "dns", "port": 53}`, `{"name": "dns-udp", "port": 53, "protocol": "UDP"}`),
			h.some(`"type": "NodePort"`, `"sessionAffinity": "ClientIP"`))
	default:
		version, body = "apps/v1", h.deploymentSpec()
	}
	return fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, "labels": {"app": "a"%s}}, %s}`,
		version, h.kind, h.name, h.some(`"team": "blue"`), body)
}

func (h *objectHistory) deploymentSpec() string {
	main := fmt.Sprintf(`{"name": "main", "image": %q, "env": [{"name": "A", "value": "1"}%s]%s}`,
		h.pick("web:1", "web:2"), h.some(`{"name": "B", "value": "$(A)"}`, `{"name": "C", "value": "1"}`),
		h.some(`"ports": [{"name": "web", "containerPort": `+h.pick("80", "8080")+`}]`,
			`"resources": `+h.pick(`{}`, `{"limits": {"cpu": "0.5"}}`),
			`"readinessProbe": `+h.pick(`{"httpGet": {"port": 80}}`, `{"tcpSocket": {"port": 80}}`)))
	pod := fmt.Sprintf(`{"schedulerName": "nobody", "containers": [%s%s]%s}`, main,
		h.some(`{"name": "`+h.pick("old", "new")+`", "image": "helper:1"}`),
		h.some(`"serviceAccountName": "web"`, `"nodeSelector": {"disk": "ssd"}`,
			`"volumes": [{"name": "v", `+h.pick(`"emptyDir": {}`, `"configMap": {"name": "c"}`)+`}]`))
	strategy := h.pick(`{"type": "Recreate"}`, `{"type": "RollingUpdate"}`, `{"rollingUpdate": {"maxSurge": 2}}`)
	return fmt.Sprintf(`"spec": {"replicas": 0, "selector": {"matchLabels": {"app": %[1]q}},
		"template": {"metadata": {"labels": {"app": %[1]q}}, "spec": %s}%s}`, h.name, pod, h.some(`"strategy": `+strategy))
}

func (h *objectHistory) note(words ...string) { h.steps = append(h.steps, strings.Join(words, " ")) }

func (h *objectHistory) fail(format string, args ...any) {
	h.t.Helper()
	h.t.Fatalf("%s\nafter\n%s", fmt.Sprintf(format, args...), strings.Join(h.steps, "\n"))
}

func (h *objectHistory) byKstar(expression, x string) {
	h.note(expression, x)
	if err := h.kstar(expression, x); err != nil {
		h.fail("%v", err)
	}
}

func (h *objectHistory) byKubectl(stdin string, args ...string) {
	h.note("kubectl", strings.Join(args, " "), stdin)
	if err := h.kubectl(stdin, args...); err != nil {
		h.fail("%v", err)
	}
}

func (h *objectHistory) begin(way uint64) {
	switch way % 6 {
	case 0, 1:
		h.byKubectl(h.manifest(), "apply", "-f", "-")
	case 2:
		h.byKubectl(h.manifest(), "create", "-f", "-", "--save-config="+h.pick("false", "false", "true"))
	case 3:
		h.byKubectl(h.manifest(), "apply", "-f", "-", "--server-side")
	case 4:
		h.byKstar("k8s.create(x)", h.manifest())
	default:
		h.checkApply(false)
	}
}

func (h *objectHistory) change() {
	target := strings.ToLower(h.kind) + "/" + h.name
	switch choice, byKstar := h.random.IntN(6), h.random.IntN(2) == 0; {
	case choice == 0:
		h.patch(target, byKstar)
	case choice == 1 && h.kind == "Deployment" && byKstar:
		h.byKstar("k8s.scale(x, 1)", target)
	case choice == 1 && h.kind == "Deployment":
		h.byKubectl("", "scale", target, "--replicas=1")
	case choice <= 3 && h.kind == "Deployment":
		h.checkApply(true)
		h.undo(target, byKstar)
	case byKstar:
		h.checkApply(h.random.IntN(2) == 0)
	default:
		// This one may be refused: what kstar has set is not in kubectl's annotation, and may contradict the manifest.
		manifest := h.manifest()
		h.note("kubectl apply", manifest, fmt.Sprint(h.kubectl(manifest, "apply", "-f", "-")))
		h.mayWarn = h.hasApplied
	}
}

func (h *objectHistory) patch(target string, byKstar bool) {
	patch := `{"metadata": {"labels": {"patched": "yes"}}, ` + map[string]string{
		"Secret":     `"data": {"kept": "Mw=="}}`,
		"Service":    `"spec": {"selector": {"app": "c"}}}`,
		"Deployment": `"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "web:3"}]}}}}`,
	}[h.kind]
	if byKstar {
		h.byKstar(fmt.Sprintf("k8s.patch(%q, json.decode(x))", target), patch)
	} else {
		h.byKubectl("", "patch", target, "-p", patch)
	}
	h.isPatched = true
}

// undo goes back one revision, if there is one.
func (h *objectHistory) undo(target string, byKstar bool) {
	h.byKstar("k8s.wait(x, lambda latest: True)", target)
	if !byKstar {
		h.note("kubectl rollout undo", fmt.Sprint(h.kubectl("", "rollout", "undo", target)))
		h.mayWarn = true
		return
	}
	program, err := h.runtime.Compile(runtime.Text("undo.star",
		fmt.Sprintf("load('@std/rollout.star', 'undo')\nundo(%q)", target)))
	testkit.Must(h.t, err)
	_, err = h.runtime.Run(bounded.Context(h.t), program, runtime.RunOptions{})
	h.note("undo", fmt.Sprint(err))
	if err != nil && fault.KindOf(err) != core.KindNotFound {
		h.fail("%v", err)
	}
}

// checkApply applies a new manifest with kstar, and holds its diff and its result against what happens.
func (h *objectHistory) checkApply(takeOver bool) {
	manifest, options := h.manifest(), core.WriteOptions{TakeOver: takeOver}
	manifests := [][]byte{[]byte(manifest)}
	h.note(fmt.Sprint("apply, take_over=", takeOver), manifest)
	before := h.read(h.name)
	preview, previewErr := h.client.Apply(bounded.Context(h.t), manifests, core.WriteOptions{TakeOver: takeOver, DryRun: true})
	diff, diffErr := h.client.Diff(bounded.Context(h.t), manifests, options)
	logged := len(h.log.String())
	_, err := h.client.Apply(bounded.Context(h.t), manifests, options)
	after, hasWarned := h.read(h.name), strings.Contains(h.log.String()[logged:], "They stay")
	if fault.KindOf(diffErr) != fault.KindOf(err) || fault.KindOf(previewErr) != fault.KindOf(err) {
		h.fail("the diff gave %v, the dry run %v, and the apply %v", diffErr, previewErr, err)
	}
	if err != nil {
		if takeOver || fault.KindOf(err) != core.KindConflict || !reflect.DeepEqual(before, after) {
			h.fail("got %v, and the object went from\n%v to\n%v", err, before, after)
		}
		h.outcomes["conflict"]++
		return
	}
	var previewed unstructured.Unstructured
	testkit.Must(h.t, preview[0].Decode(&previewed.Object))
	got := decidedContent(after)
	if promised := decidedContent(&previewed); got != promised {
		h.fail("the dry run gave\n%s, and the apply\n%s", promised, got)
	}
	if changed := got != decidedContent(before); changed && diff == "" {
		h.fail("the diff is empty, but the object went from\n%s to\n%s", decidedContent(before), got)
	}
	if again, err := h.client.Diff(bounded.Context(h.t), manifests, options); again != "" || err != nil {
		h.fail("after the apply, the diff gives %v\n%s", err, again)
	}
	h.hasApplied = true
	if hasWarned && h.mayWarn && !takeOver {
		h.outcomes["warned"]++
		return
	}
	if want := h.madeByKubectl(manifest); got != want || hasWarned {
		h.fail("got\n%s, want\n%s\nand the warnings are %q", got, want, h.log.String()[logged:])
	}
	h.outcomes[map[bool]string{false: "applied", true: "taken over"}[takeOver]]++
}

// madeByKubectl returns the content of a new object that kubectl apply makes of a manifest, with the patched label.
func (h *objectHistory) madeByKubectl(manifest string) string {
	name := "new-" + h.name
	testkit.Must(h.t, h.kubectl(strings.Replace(manifest, h.name, name, 1), "apply", "-f", "-"))
	defer h.Delete(h.resource(), name)
	made := h.read(name)
	if h.isPatched {
		testkit.Must(h.t, unstructured.SetNestedField(made.Object, "yes", "metadata", "labels", "patched"))
	}
	return decidedContent(made)
}

// read returns an object without what its controller writes, or nil.
func (h *objectHistory) read(name string) *unstructured.Unstructured {
	if _, exists := h.stored(h.resource(), name, "kind"); !exists {
		return nil
	}
	object, err := h.Resource(h.resource()).Get(h.t.Context(), name, metav1.GetOptions{})
	testkit.Must(h.t, err)
	var owners []metav1.ManagedFieldsEntry
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource != "status" {
			owners = append(owners, entry)
		}
	}
	object.SetManagedFields(owners)
	object.SetResourceVersion("")
	object.SetAnnotations(nil)
	delete(object.Object, "status")
	return object
}

// decidedContent returns what a manifest decides of an object, which is not the addresses and ports that it is allotted.
func decidedContent(object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	fields := object.DeepCopy().Object
	spec, _ := fields["spec"].(map[string]any)
	delete(spec, "clusterIP")
	delete(spec, "clusterIPs")
	ports, _ := spec["ports"].([]any)
	for _, item := range ports {
		port, _ := item.(map[string]any)
		delete(port, "nodePort")
	}
	encoded, _ := json.Marshal([]any{object.GetLabels(), spec, fields["data"]})
	return string(encoded)
}
