package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// An inheritance is an object that kubectl has made, and a client that applies manifests to it.
type inheritance struct {
	*testkit.Cluster
	t      *testing.T
	client *core.Client
	log    *buffer
	kind   string // such as v1/ConfigMap
}

const kubectlApply, kubectlCreate = "kubectl-client-side-apply", "kubectl-create"

// inherit makes an object with the request that kubectl apply or kubectl create sends.
func inherit(t *testing.T, manager, kind, body string) *inheritance {
	t.Parallel()
	c := newCluster(t)
	client, log := connectWithLog(t, c, c.Config)
	i := &inheritance{Cluster: c, t: t, client: client, log: log, kind: kind}
	object, manifest := &unstructured.Unstructured{}, i.manifest(body)
	testkit.Must(t, json.Unmarshal(manifest[0], object))
	if manager == kubectlApply {
		object.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(manifest[0])})
	}
	_, err := c.Resource(kind).Create(t.Context(), object, metav1.CreateOptions{FieldManager: manager})
	testkit.Must(t, err)
	return i
}

func (i *inheritance) manifest(body string) [][]byte {
	slash := strings.LastIndex(i.kind, "/")
	encoded, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: old}, %s}",
		i.kind[:slash], i.kind[slash+1:], body))
	testkit.Must(i.t, err)
	return [][]byte{encoded}
}

// wantApplied applies a manifest, and compares the field that is then at path.
func (i *inheritance) wantApplied(body string, options core.WriteOptions, path, want string) {
	i.t.Helper()
	for _, options.DryRun = range []bool{true, false} {
		objects, err := i.client.Apply(bounded.Context(i.t), i.manifest(body), options)
		testkit.Must(i.t, err)
		var fields map[string]any
		testkit.Must(i.t, objects[0].Decode(&fields))
		got, _, _ := unstructured.NestedFieldNoCopy(fields, strings.Split(path, ".")...)
		if items, isList := got.([]any); isList {
			var names []any
			for _, item := range items {
				entry, _ := item.(map[string]any)
				names = append(names, entry["name"], entry["port"])
			}
			got = names
		}
		wantEqual(i.t, strings.ReplaceAll(fmt.Sprint(got), " <nil>", ""), want)
	}
}

func (i *inheritance) wantConflict(body string, options core.WriteOptions, part string) {
	i.t.Helper()
	_, err := i.client.Diff(bounded.Context(i.t), i.manifest(body), options)
	wantError(i.t, err, core.KindConflict, part)
	_, err = i.client.Apply(bounded.Context(i.t), i.manifest(body), options)
	wantError(i.t, err, core.KindConflict, part)
}

func (i *inheritance) patchAs(manager, patch string) {
	_, err := i.Resource(i.kind).Patch(i.t.Context(), "old", types.MergePatchType, []byte(patch),
		metav1.PatchOptions{FieldManager: manager})
	testkit.Must(i.t, err)
}

func TestAWholeManifestReplacesThatOfKubectl(t *testing.T) {
	for _, manager := range []string{kubectlApply, kubectlCreate} {
		t.Run(manager, func(t *testing.T) {
			i := inherit(t, manager, "v1/ConfigMap", "data: {level: info, debug: x}")
			i.wantApplied("data: {level: warn, debug: x}", core.WriteOptions{}, "data", "map[debug:x level:warn]")
			i.wantApplied("data: {level: warn}", core.WriteOptions{}, "data", "map[level:warn]")
			wantEqual(t, i.log.String(), "")
		})
	}
}

func TestAManifestThatLacksFieldsOfKubectlMustSayWhatItIs(t *testing.T) {
	i := inherit(t, kubectlApply, "v1/Secret", "stringData: {a: x, b: x, edited: x}")
	i.patchAs("kubectl-edit", `{"data": {"edited": "eQ==", "added": "eQ=="}}`)
	for _, options := range []core.WriteOptions{{}, {Force: true}} {
		i.wantConflict("stringData: {a: z}", options, "kubectl has set: .data.b, .data.edited")
	}
	i.wantApplied("stringData: {a: z}", core.WriteOptions{Manager: "part"}, "data",
		"map[a:eg== added:eQ== b:eA== edited:eQ==]")
	i.wantConflict("stringData: {a: z}", core.WriteOptions{}, "TakeOver")
	i.wantApplied("stringData: {a: x}", core.WriteOptions{TakeOver: true}, "data", "map[a:eA== added:eQ==]")
	i.wantApplied("stringData: {a: x}", core.WriteOptions{}, "metadata.annotations", "<nil>")
}

func TestARotatedSecretKeepsNoCopyOfItsOldValue(t *testing.T) {
	i := inherit(t, kubectlApply, "v1/Secret", "stringData: {a: old}")
	diffs, err := i.client.Diff(bounded.Context(t), i.manifest("stringData: {a: old}"), core.WriteOptions{})
	testkit.Must(t, err)
	wantEqual(t, len(diffs), 0)
	i.wantApplied("stringData: {a: new}", core.WriteOptions{}, "metadata.annotations", "<nil>")
}

func TestARenamedKeyLeavesNoCopyOfItsValue(t *testing.T) {
	i := inherit(t, kubectlApply, "v1/Secret", "stringData: {a: old}")
	i.wantApplied("stringData: {a: old}", core.WriteOptions{}, "data", "map[a:b2xk]")
	i.wantApplied("stringData: {b: new}", core.WriteOptions{}, "metadata.annotations", "<nil>")
}

func TestASecretThatWasReadAndChangedKeepsNoCopyOfItsOldValue(t *testing.T) {
	for name, test := range map[string]struct {
		data    map[string]any
		options core.WriteOptions
	}{
		"a new value":   {data: map[string]any{"a": "bmV3", "b": "eA=="}},
		"a dropped key": {data: map[string]any{"b": "eA=="}, options: core.WriteOptions{TakeOver: true}},
	} {
		t.Run(name, func(t *testing.T) {
			i := inherit(t, kubectlApply, "v1/Secret", "stringData: {a: old, b: x}")
			read, err := i.Resource(i.kind).Get(t.Context(), "old", metav1.GetOptions{})
			testkit.Must(t, err)
			read.Object["data"] = test.data
			manifest, err := read.MarshalJSON()
			testkit.Must(t, err)
			applied, err := i.client.Apply(bounded.Context(t), [][]byte{manifest}, test.options)
			testkit.Must(t, err)
			testkit.Must(t, applied[0].Decode(read))
			wantEqual(t, len(read.GetAnnotations()), 0)
		})
	}
}

func TestAKeyThatKubectlHasFailedToRemoveIsStillItsOwn(t *testing.T) {
	i := inherit(t, kubectlApply, "v1/Secret", "stringData: {a: x}")
	i.patchAs(kubectlApply, `{"data": {"dropped": "eA=="}}`)
	i.wantConflict("stringData: {a: x}", core.WriteOptions{}, ".data.dropped")
}

func TestAnAccountThatKubectlHasFailedToRemoveIsStillItsOwn(t *testing.T) {
	const spec = `spec: {replicas: 0, selector: {matchLabels: {app: a}},
		template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: a}]}}}`
	i := inherit(t, kubectlApply, "apps/v1/Deployment", spec)
	i.patchAs(kubectlApply, `{"spec": {"template": {"spec": {"serviceAccountName": "admin"}}}}`)
	i.wantConflict(spec, core.WriteOptions{}, ".serviceAccountName")
	i.wantApplied(spec, core.WriteOptions{TakeOver: true}, "spec.template.spec.serviceAccountName", "<nil>")
}

func TestAfterAnApplyOfKstarTheFieldsOfKubectlAreAWarning(t *testing.T) {
	i := inherit(t, kubectlApply, "v1/ConfigMap", "data: {a: x}")
	i.wantApplied("data: {a: x}", core.WriteOptions{}, "data", "map[a:x]")
	patch, err := json.Marshal(map[string]any{
		"data": map[string]any{"b": "x"},
		"metadata": map[string]any{"annotations": map[string]any{
			corev1.LastAppliedConfigAnnotation: string(i.manifest("data: {a: x, b: x}")[0]),
		}},
	})
	testkit.Must(t, err)
	i.patchAs(kubectlApply, string(patch))
	i.wantApplied("data: {a: z}", core.WriteOptions{Force: true}, "data", "map[a:z b:x]")
	wantEqual(t, strings.Count(i.log.String(), "kubectl has set: .data.b. They stay"), 2) // for the dry run, and the apply
}

func TestAManifestMayAddToWhatKubectlHasCreated(t *testing.T) {
	i := inherit(t, kubectlCreate, "v1/ConfigMap", "data: {a: x, b: x}")
	i.wantConflict("data: {a: x}", core.WriteOptions{}, ".data.b")
	i.wantApplied("data: {c: x}", core.WriteOptions{}, "data", "map[a:x b:x c:x]")
	wantEqual(t, i.log.String(), "")
	i.wantApplied("data: {a: x}", core.WriteOptions{TakeOver: true}, "data", "map[a:x]")
}

func TestAPortOfKubectlCanBeChanged(t *testing.T) {
	i := inherit(t, kubectlApply, "v1/Service", "spec: {ports: [{name: web, port: 80}]}")
	const moved = "spec: {ports: [{name: web, port: 8080}]}"
	i.wantConflict(moved, core.WriteOptions{}, `.spec.ports[port=80,protocol="TCP"]`)
	i.wantApplied(moved, core.WriteOptions{TakeOver: true}, "spec.ports", "[web 8080]")
}

func TestAPartThatNoLongerNamesAContainerOfKubectlLeavesIt(t *testing.T) {
	const containers = "spec.template.spec.containers"
	i := inherit(t, kubectlApply, "apps/v1/Deployment", `spec: {replicas: 0, selector: {matchLabels: {app: a}}, template: {
		metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: a}, {name: helper, image: b}]}}}`)
	_, err := i.Resource(i.kind).Patch(t.Context(), "old", types.ApplyPatchType,
		i.manifest("spec: {template: {spec: {containers: [{name: helper, workingDir: /}]}}}")[0],
		metav1.PatchOptions{FieldManager: "kstar"})
	testkit.Must(t, err)
	i.wantApplied("spec: {minReadySeconds: 1}", core.WriteOptions{}, containers, "[main helper]")
}

func TestReplicasThatKubectlHasSetAreKeptForAnAutoscaler(t *testing.T) {
	const (
		rest = `selector: {matchLabels: {app: a}},
			template: {metadata: {labels: {app: a}}, spec: {schedulerName: nobody, containers: [{name: main, image: a}]}}`
		counted, uncounted = "spec: {replicas: 3, " + rest + "}", "spec: {" + rest + "}"
		autoscaler         = `{"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "old"},
			"spec": {"minReplicas": 3, "maxReplicas": 5, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "old"}}}`
	)
	i := inherit(t, kubectlApply, "apps/v1/Deployment", counted)
	i.wantConflict(uncounted, core.WriteOptions{}, ".spec.replicas")
	i.wantApplied(uncounted, core.WriteOptions{TakeOver: true}, "spec.replicas", "1")
	wantEqual(t, strings.Count(i.log.String(), "scales from 3 to 1"), 2) // for the dry run, and the apply

	i.wantApplied(counted, core.WriteOptions{}, "spec.replicas", "3")
	_, err := i.client.Apply(bounded.Context(t), append(i.manifest(uncounted), []byte(autoscaler)), core.WriteOptions{})
	testkit.Must(t, err)
	for _, options := range []core.WriteOptions{{}, {TakeOver: true}} {
		i.wantApplied(uncounted, options, "spec.replicas", "3")
	}
	wantEqual(t, strings.Count(i.log.String(), "scales from"), 2)

	i.patchAs(kubectlApply, fmt.Sprintf(`{"spec": {"replicas": 4}, "metadata": {"annotations": {%q: %q}}}`,
		corev1.LastAppliedConfigAnnotation, i.manifest("spec: {replicas: 4, " + rest + "}")[0]))
	i.wantApplied(uncounted, core.WriteOptions{TakeOver: true}, "spec.replicas", "4")
}

func TestAnObjectWithoutOwnersIsKnownByItsAnnotation(t *testing.T) {
	i := inherit(t, kubectlApply, "v1/ConfigMap", "data: {a: x, b: x}")
	i.patchAs("kubectl-patch", `{"metadata": {"managedFields": [{}]}}`)
	i.wantConflict("data: {a: z}", core.WriteOptions{}, ".data.b")
	i.wantApplied("data: {a: z}", core.WriteOptions{TakeOver: true}, "data", "map[a:z]")
}

func TestABlankSelectionDeletesNothing(t *testing.T) {
	i := inherit(t, kubectlCreate, "v1/ConfigMap", "data: {}")
	for _, selection := range []core.Selection{{}, {Labels: " "}, {Labels: "\t\n"}, {Fields: ","}, {Labels: " ", Fields: ",,"}} {
		deleted, err := i.client.DeleteAll(bounded.Context(t), "configmaps", selection, core.DeleteOptions{})
		wantError(t, err, core.KindInvalid, "every object")
		wantEqual(t, len(deleted), 0)
	}
}
