//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/runtime"
)

// A writer writes to one namespace with kstar or with kubectl, and reads back with client-go.
type writer struct {
	*testkit.Cluster
	t          *testing.T
	runtime    *runtime.Runtime
	kubeconfig string
}

func newWriter(t *testing.T) *writer {
	t.Parallel()
	c := newCluster(t)
	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: connect(t, c, c.Config)})})
	return &writer{c, t, rt, testkit.WriteKubeconfig(t, c.Kubeconfig(c.Config))}
}

// kstar evaluates an expression in x.
func (w *writer) kstar(expression string, x any) error {
	program, err := w.runtime.Compile(runtime.Text("write.star", "def main(x): "+expression))
	testkit.Must(w.t, err)
	_, err = w.runtime.Run(bounded.Context(w.t), program, runtime.RunOptions{Args: map[string]any{"x": x}})
	return err
}

func (w *writer) kubectl(stdin string, args ...string) error {
	cmd := exec.CommandContext(bounded.Context(w.t), "kubectl",
		append([]string{"--kubeconfig", w.kubeconfig, "--cache-dir", w.kubeconfig + ".cache"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// stored returns a field of an object, and whether the object exists.
func (w *writer) stored(kind, name, field string) (any, bool) {
	object, err := w.Resource(kind).Get(w.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, false
	}
	testkit.Must(w.t, err)
	return object.Object[field], true
}

func randomText(random *rand.Rand) string {
	var text strings.Builder
	for range random.IntN(8) {
		switch random.IntN(12) {
		case 0:
			text.WriteByte(byte(random.Uint32()))
		case 1, 2, 3, 4:
			text.WriteRune(rune(random.IntN(0xA1)))
		case 5, 6:
			text.WriteRune(rune(random.IntN(utf8.MaxRune)))
		default:
			odd := []string{
				"\u0085", "\u2028", "\ufeff", "\ufffd", "\ufffe", "\uffff", "\r\n", " ", `\u0041`, `"`, "<", ": ",
				" #", "$(A)", "null",
			}
			text.WriteString(odd[random.IntN(len(odd))])
		}
	}
	return text.String()
}

func TestAnyValueIsStoredAsItWasGivenOrRefused(t *testing.T) {
	w, random := newWriter(t), rand.New(rand.NewPCG(1, 0))
	for i := range 300 {
		text, name := randomText(random), fmt.Sprint("value-", i)
		kind, field := "ConfigMap", "data"
		if random.IntN(2) == 0 {
			kind, field = "Secret", "stringData"
		}
		var value any = text
		storable, want := utf8.ValidString(text), text
		if random.IntN(4) == 0 {
			value, storable = []byte(text), false
			if kind == "Secret" && random.IntN(2) == 0 {
				field, storable = "data", true
			}
		}
		if kind == "Secret" {
			want = base64.StdEncoding.EncodeToString([]byte(text))
		}
		manifest := map[string]any{
			"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name}, field: map[string]any{"k": value},
		}
		calls := []string{"k8s.apply(x)", "k8s.create(x)", `k8s.patch(x["kind"], x["metadata"]["name"], x)`}
		if _, isText := value.(string); isText && storable {
			calls = append(calls, "k8s.apply(yaml.encode(x))", "k8s.apply(json.encode(x))")
		}
		call := calls[random.IntN(len(calls))]
		if strings.Contains(call, "patch") {
			w.Create("{apiVersion: v1, kind: %s, metadata: {name: %s}}", kind, name)
		}

		err := w.kstar(call, manifest)
		got, _ := w.stored("v1/"+kind, name, "data")
		if storable && (err != nil || !reflect.DeepEqual(got, map[string]any{"k": want})) ||
			!storable && (fault.KindOf(err) != core.KindInvalid || got != nil) {
			t.Errorf("%s of %s %#v: got %v, and the server has %q", call, field, value, err, got)
		}
	}
}

func TestOddScalarsAreStoredAsKubectlStoresThem(t *testing.T) {
	w := newWriter(t)
	group := w.Namespace + ".example.org"
	w.Create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: samples.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
		names: {kind: Sample, plural: samples}, versions: [{name: v1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group)
	defer w.Delete("apiextensions.k8s.io/v1/CustomResourceDefinition", "samples."+group)
	testkit.Must(t, w.kubectl("", "wait", "--for=condition=Established", "crd/samples."+group))

	scalars := append(strings.Fields(`y Y n N yes Yes YES yEs no NO on On oN off OFF true True TRUE tRue false 'yes' "no" nil
		0 -0 +1 007 08 0644 0o644 0x1F 0X1f 0b101 -0x1F 1_000 1__0 _1 1_ 1e3 1E3 1e+3 1.0 1. .5 -.5 +.5 1.10 1_0.5 1.5e300 6.02e23 0.1e-7 1,000 1:30 190:20:30.15
		9007199254740993 9223372036854775807 9223372036854775808 123456789012345678901234567890 .inf -.Inf .nan 1e999
		2001-12-14 2001-12-14T21:59:43.10-05:00 2001-1-2 = << 1.2.3 0x 0e0 12e03 1e 10Gi "\x85" "\u00e9" "\N" "\e" '\n' [] {} [on,off] [~]`),
		"!!str yes", "!!bool yes", "!!float 1", "!!int '3'", "&a on", "|\n    yes", ">-\n    a\n    b",
		"2001-12-14 21:59:43", "{<<: {a: no}, b: 1}")
	manifest := func(name, scalar string) string {
		return fmt.Sprintf("apiVersion: %s/v1\nkind: Sample\nmetadata: {name: %s}\nspec:\n  value: %s\n", group, name, scalar)
	}
	refused := 0
	for i, scalar := range scalars {
		ours, theirs := fmt.Sprint("kstar-", i), fmt.Sprint("kubectl-", i)
		kubectlErr, err := w.kubectl(manifest(theirs, scalar), "apply", "-f", "-"), w.kstar("k8s.apply(x)",
			manifest(ours, scalar))
		got, written := w.stored(group+"/v1/Sample", ours, "spec")
		want, _ := w.stored(group+"/v1/Sample", theirs, "spec")
		switch {
		case err != nil && (written || fault.KindOf(err) != core.KindInvalid):
			t.Errorf("%s: got %v, and the server has %v", scalar, err, got)
		case err != nil && kubectlErr == nil:
			refused++
			t.Logf("%s: only kstar refuses it: %v", scalar, err)
		case kubectlErr == nil && !reflect.DeepEqual(got, want):
			t.Errorf("%s: kstar stores %#v, and kubectl %#v", scalar, got, want)
		}
	}
	if refused > len(scalars)/10 {
		t.Errorf("kstar refuses %d of %d scalars that kubectl takes", refused, len(scalars))
	}
}

func TestANullAmongTextsIsLeftOutAsByKubectl(t *testing.T) {
	w := newWriter(t)
	for kind, field := range map[string]string{"ConfigMap": "data", "Secret": "stringData"} {
		const manifest = "{apiVersion: v1, kind: %s, metadata: {name: %s}, %s: {a: ~, b: null, c: , d: ''}}"
		testkit.Must(t, w.kstar("k8s.apply(x)", fmt.Sprintf(manifest, kind, "ours", field)))
		testkit.Must(t, w.kubectl(fmt.Sprintf(manifest, kind, "theirs", field), "apply", "-f", "-"))
		got, _ := w.stored("v1/"+kind, "ours", "data")
		want, _ := w.stored("v1/"+kind, "theirs", "data")
		wantEqual(t, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Patches add and change keys of their own, and set those of the manifest to values that the next apply takes back.
func TestASequenceOfWritesEndsAsItDoesWithKubectl(t *testing.T) {
	w := newWriter(t)
	for seed := range uint64(12) {
		random, kind := rand.New(rand.NewPCG(seed, 0)), []string{"ConfigMap", "Secret"}[seed%2]
		ours, theirs, history := fmt.Sprint("kstar-", seed), fmt.Sprint("kubectl-", seed), ""
		value := func() string { return base64.StdEncoding.EncodeToString([]byte{byte(random.IntN(3))}) }
		var patched string // a key of the manifest, since the last apply
		for step := range 7 {
			data := map[string]any{"kept": value()}
			for _, key := range []string{"a", "b", "c"} {
				if random.IntN(2) == 0 || key == patched {
					data[key] = value()
				}
			}
			manifest := func(name string) map[string]any {
				return map[string]any{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name}, "data": data}
			}
			asJSON := func(v any) string { encoded, _ := json.Marshal(v); return string(encoded) }
			switch {
			case step == 0 && random.IntN(2) == 0:
				history += " create " + asJSON(data)
				testkit.Must(t, w.kstar("k8s.create(x)", manifest(ours)))
				testkit.Must(t, w.kubectl(asJSON(manifest(theirs)), "create", "--save-config", "-f", "-"))
			case step > 0 && patched == "" && random.IntN(3) == 0:
				patched = []string{"a", "b", "c"}[random.IntN(3)]
				patch := map[string]any{"data": map[string]any{patched: value(), "extra": value()}}
				history += " patch " + asJSON(patch)
				testkit.Must(t, w.kstar(fmt.Sprintf("k8s.patch(%q, %q, x)", kind, ours), patch))
				testkit.Must(t, w.kubectl("", "patch", kind, theirs, "-p", asJSON(patch)))
			default:
				history, patched = history+" apply "+asJSON(data), ""
				testkit.Must(t, w.kstar("k8s.apply(x)", manifest(ours)))
				testkit.Must(t, w.kubectl(asJSON(manifest(theirs)), "apply", "-f", "-"))
			}
			got, _ := w.stored("v1/"+kind, ours, "data")
			if want, _ := w.stored("v1/"+kind, theirs, "data"); !reflect.DeepEqual(got, want) {
				t.Fatalf("after%s, kstar has %v, and kubectl %v", history, got, want)
			}
		}
	}
}

func TestApplyTakesOverFromKubectl(t *testing.T) {
	w := newWriter(t)
	manifest := func(data string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: moved}, data: {" + data + "}}"
	}
	testkit.Must(t, w.kubectl(manifest("a: x, b: x, theirs: x"), "apply", "-f", "-"))
	wantError(t, w.kstar("k8s.apply(x)", manifest("a: z")), core.KindConflict, ".data.b, .data.theirs")
	testkit.Must(t, w.kstar("k8s.apply(x)", manifest("a: y, b: x, theirs: x")))
	testkit.Must(t, w.kstar("k8s.apply(x)", manifest("a: z, theirs: x")))
	got, _ := w.stored(configMap, "moved", "data")
	wantEqual(t, fmt.Sprint(got), "map[a:z theirs:x]")

	// This is how an apply that sends stringData as it is leaves a Secret.
	secret := func(data string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: moved}, stringData: {" + data + "}}"
	}
	testkit.Must(t, w.kubectl(secret("old: x, kept: x"), "apply", "--server-side", "--field-manager", "kstar", "-f", "-"))
	testkit.Must(t, w.kstar("k8s.apply(x)", secret("kept: x")))
	got, _ = w.stored("v1/Secret", "moved", "data")
	wantEqual(t, fmt.Sprint(got), "map[kept:eA==]")
	w.Delete("v1/Secret", "moved")
	testkit.Must(t, w.kubectl(secret("old: x, kept: x"), "apply", "--server-side", "-f", "-"))
	wantError(t, w.kstar("k8s.apply(x)", secret("kept: x")), core.KindConflict, ".data.old")
}

func TestAPortOfKubectlThatCannotStayIsAConflictAfterAnApplyToo(t *testing.T) {
	i := inherit(t, kubectlApply, "v1/Service", "spec: {ports: [{name: web, port: 80}]}")
	_, err := i.Resource(i.kind).Patch(t.Context(), "old", types.ApplyPatchType, i.manifest("spec: {selector: {a: b}}")[0],
		metav1.PatchOptions{FieldManager: "kstar"})
	testkit.Must(t, err)
	i.wantConflict("spec: {ports: [{name: web, port: 8080}]}", core.WriteOptions{}, "TakeOver")
}

func TestAUserWhoMayOnlyPatchLearnsWhatAManifestLacks(t *testing.T) {
	i := inherit(t, kubectlApply, configMap, "data: {a: x, b: x}")
	i.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: patcher},
		rules: [{apiGroups: [''], resources: [configmaps], verbs: [patch]}]}`)
	i.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: patcher},
		roleRef: {kind: Role, name: patcher}, subjects: [{kind: User, name: patcher}]}`)
	config := *i.Config
	config.Impersonate.UserName = "patcher"
	i.client = connect(t, i.Cluster, &config)
	var err error
	testkit.Eventually(t, "the role to take effect", func() bool {
		_, err = i.client.Apply(bounded.Context(t), i.manifest("data: {a: z}"), core.WriteOptions{})
		return fault.KindOf(err) != core.KindForbidden
	})
	wantError(t, err, core.KindConflict, ".data.b")
	i.wantApplied("data: {a: z}", core.WriteOptions{TakeOver: true}, "data", "map[a:z]")
	_, err = i.client.Diff(bounded.Context(t), i.manifest("data: {a: z}"), core.WriteOptions{})
	wantError(t, err, core.KindForbidden, `verbs: ["get"]`)
}

func TestAUserWhoMayNotReadDefinitionsGetsTheirTypesFromOpenAPI(t *testing.T) {
	w := newWriter(t)
	group := w.Namespace + ".example.org"
	w.Create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dials.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
		names: {kind: Dial, plural: dials}, versions: [{name: v1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {mode: {type: string}}}}}}}]}}`, group)
	defer w.Delete("apiextensions.k8s.io/v1/CustomResourceDefinition", "dials."+group)
	config := *w.Config
	config.Impersonate.UserName = "nobody"
	client := connect(t, w.Cluster, &config)
	testkit.Eventually(t, "the OpenAPI document", func() bool {
		typeOf, err := client.FieldTypes(bounded.Context(t), "dials."+group)
		return err == nil && typeOf("spec", "mode") == "string" && typeOf("metadata", "labels", "a") == "string" &&
			typeOf("spec", "other") == ""
	})
}
