package write

import (
	"cmp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
)

// These begin the YAML of an object.
const (
	aConfigMap  = "apiVersion: v1, kind: ConfigMap"
	aSecret     = "apiVersion: v1, kind: Secret"
	aService    = "apiVersion: v1, kind: Service"
	aPod        = "apiVersion: v1, kind: Pod"
	aDeployment = "apiVersion: apps/v1, kind: Deployment"
	aWidget     = "apiVersion: example.com/v1, kind: Widget"
)

// owners are the paths of each entry of managedFields. An entry is "MANAGER OPERATION", and then any subresource.
type owners map[string]string

// A situation is an object, and a manifest that is about to be applied to it. Both are the inside of a YAML map.
type situation struct {
	kind, live, manifest string
	// lastApplied is the manifest in kubectl's annotation, for an object that has no other metadata.
	lastApplied string
	owners      owners
	manager     string // if not kstar
}

func (s situation) ownership(t *testing.T) *ownership {
	t.Helper()
	object := func(fields string) string { return asJSON(decoded("{" + s.kind + ", " + fields + "}")) }
	if s.lastApplied != "" {
		s.live += ", metadata: " + annotatedWith(object(s.lastApplied))
	}
	m, err := parseManifest([]byte(object(s.manifest)), true)
	if err != nil {
		t.Fatal(err)
	}
	var entries []metav1.ManagedFieldsEntry
	for who, paths := range s.owners {
		words := append(strings.Fields(who), "")
		entries = append(entries, owner{fields: setOf(paths), ManagedFieldsEntry: metav1.ManagedFieldsEntry{
			Manager: words[0], Operation: metav1.ManagedFieldsOperationType(words[1]), Subresource: words[2],
		}}.entry())
	}
	o, err := newOwnership(&api.Object{JSON: []byte(object(s.live))}, entries, m, cmp.Or(s.manager, api.FieldManager))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func annotatedWith(lastApplied string) string {
	return "{annotations: {kubectl.kubernetes.io/last-applied-configuration: " + asJSON(lastApplied) + "}}"
}

func TestWhatAManifestSupersedes(t *testing.T) {
	const (
		template = "spec: {selector: {}, template: {a: 1, b: 1}}"
		rolling  = "spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}}"
	)
	for name, test := range map[string]struct {
		situation
		want string
	}{
		"what k8s.create has set, and no status": {situation{
			kind: aWidget, live: "spec: {a: 1, b: 1, c: 1}, status: {a: 1}", manifest: "spec: {a: 2}",
			owners: owners{"kstar-create Update": "spec/a spec/b spec/gone status/a", "helm Update": "spec/c"},
		}, "spec/b"},
		"none of that under another manager": {situation{
			kind: aWidget, live: "spec: {a: 1, b: 1}", manifest: "spec: {a: 2}", manager: "part",
			owners: owners{"kstar-create Update": "spec/a spec/b"},
		}, ""},
		"what an undo has restored, for a whole workload": {situation{
			kind: aDeployment, live: template, manifest: "spec: {selector: {}, template: {a: 1}}",
			owners: owners{"kstar-undo Update": "spec/template/b"},
		}, "spec/template/b"},
		"none of that for a part": {situation{
			kind: aDeployment, live: template, manifest: "spec: {template: {a: 1}}",
			owners: owners{"kstar-undo Update": "spec/template/b"},
		}, ""},
		"the defaults that a strategy forbids": {situation{
			kind: aDeployment, live: rolling, manifest: "spec: {strategy: {type: Recreate}}",
			owners: owners{"helm Update": "spec/strategy/rollingUpdate/maxSurge"},
		}, "spec/strategy/rollingUpdate spec/strategy/rollingUpdate/maxSurge"},
		"none that it allows": {situation{
			kind: aDeployment, live: rolling, manifest: "spec: {strategy: {type: RollingUpdate}}",
		}, ""},
		"none in a Deployment of another group": {situation{
			kind: "apiVersion: example.com/v1, kind: Deployment", live: rolling, manifest: "spec: {strategy: {type: Recreate}}",
		}, ""},
		"a key that was applied as stringData": {situation{
			kind: aSecret, live: "data: {a: YQ==, b: Yg==}", manifest: "stringData: {a: a}",
			owners: owners{"kstar Apply": "stringData/a stringData/b"},
		}, "data/b"},
		"kubectl's copy of a value that changes": {situation{
			kind: aSecret, live: "data: {a: YQ==}", lastApplied: "data: {a: YQ==}", manifest: "stringData: {a: b}",
		}, "LAST_APPLIED"},
		"kubectl's copy of a value that goes": {situation{
			kind: aSecret, live: "data: {a: YQ==}", lastApplied: "data: {a: YQ==}", manifest: "stringData: {b: a}",
			owners: owners{"kstar Apply": "data/a"},
		}, "LAST_APPLIED"},
		"no copy of values that stay": {situation{
			kind: aSecret, live: "data: {a: YQ==}", lastApplied: "data: {a: YQ==}", manifest: "stringData: {a: a, b: b}",
		}, ""},
		"no copy in a ConfigMap": {situation{
			kind: aConfigMap, live: "data: {a: a}", lastApplied: "data: {a: a}", manifest: "data: {a: b}",
		}, ""},
	} {
		wantSet(t, name, test.ownership(t).superseded(), test.want)
	}
}

func TestACopiedAnnotationIsForgottenOnlyIfTheSecretHasChanged(t *testing.T) {
	for manifest, wantKept := range map[string]bool{
		"data: {a: Yg==}, metadata: " + annotatedWith("copy"): false,
		"data: {a: YQ==}, metadata: " + annotatedWith("copy"): true,
		"data: {a: Yg==}, metadata: " + annotatedWith("own"):  true,
	} {
		o := situation{kind: aSecret, live: "data: {a: YQ==}, metadata: " + annotatedWith("copy"), manifest: manifest}.ownership(t)
		o.forgetCopiedAnnotation()
		if o.manifestHas(lastAppliedPath) != wantKept {
			t.Errorf("%s: got %v", manifest, o.manifest.Object)
		}
	}
}

func TestHandOver(t *testing.T) {
	data := func(o owners) situation {
		return situation{kind: aConfigMap, live: "data: {a: a, b: b}", manifest: "data: {a: a}", owners: o}
	}
	for name, test := range map[string]struct {
		situation
		taken, released string
		// want is nil if no handover is needed.
		want        owners
		removed     string
		withContent bool
	}{
		"the applier alone has what it drops": {situation: data(owners{"kstar Apply": "data/a data/b"})},
		"another tool shares it":              {situation: data(owners{"kstar Apply": "data/a data/b", "helm Update": "data/b"})},
		"kstar's own patch shares it": {
			situation: data(owners{"kstar Apply": "data/a data/b", "kstar Update": "data/b"}),
			want:      owners{"kstar Apply": "data/a data/b"}, removed: "data/b",
		},
		"kubectl shares it, and keeps it": {situation: data(owners{"kstar Apply": "data/b", "kubectl Apply": "data/a data/b"})},
		"kubectl shares it, and releases it": {
			situation: data(owners{"kstar Apply": "data/b", "kubectl Apply": "data/a data/b"}), released: "data/b",
			want: owners{"kstar Apply": "data/b", "kubectl Apply": "data/a"}, removed: "data/b",
		},
		"it is taken from an update": {
			situation: data(owners{"kstar-create Update": "data/a data/b"}), taken: "data/b",
			want: owners{"kstar Apply": "data/b", "kstar-create Update": "data/a"}, removed: "data/b",
		},
		"it is not taken from another's apply": {situation: data(owners{"flux Apply": "data/b"}), taken: "data/b"},
		"it is not taken from a subresource":   {situation: data(owners{"kubectl Update scale": "data/b"}), taken: "data/b"},
		"an item goes whole, although another has a field of it": {
			situation: situation{
				kind: aPod, live: "spec: {containers: [{name: a}, {name: b, image: b}]}", manifest: "spec: {containers: [{name: a}]}",
				owners: owners{"kstar-create Update": "spec/containers/name=b", "flux Apply": "spec/containers/name=b/image"},
			},
			taken:   "spec/containers/name=b",
			want:    owners{"kstar Apply": "spec/containers/name=b", "flux Apply": "spec/containers/name=b/image"},
			removed: "spec/containers/name=b",
		},
		"a map stays for another's field in it": {
			situation: situation{
				kind: aPod, live: "spec: {nodeSelector: {a: a, b: b}}", manifest: "spec: {}",
				owners: owners{"kstar-create Update": "spec/nodeSelector spec/nodeSelector/a", "flux Apply": "spec/nodeSelector/b"},
			},
			taken:   "spec/nodeSelector spec/nodeSelector/a",
			want:    owners{"kstar Apply": "spec/nodeSelector spec/nodeSelector/a", "flux Apply": "spec/nodeSelector/b"},
			removed: "spec/nodeSelector/a",
		},
		"an account goes with its alias": {
			situation: situation{
				kind: aPod, live: "spec: {serviceAccountName: a, serviceAccount: a}", manifest: "spec: {}",
				owners: owners{"kstar Apply": "spec/serviceAccountName"},
			},
			want:    owners{"kstar Apply": "spec/serviceAccountName spec/serviceAccount"},
			removed: "spec/serviceAccountName spec/serviceAccount",
		},
		"node ports go with their type": {
			situation: situation{
				kind: aService, live: "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}", manifest: "spec: {ports: [{port: 80}]}",
				owners: owners{"kstar Apply": "spec/type spec/ports/port=80/port"},
			},
			want:    owners{"kstar Apply": "spec/type spec/ports/port=80/port spec/ports/port=80/nodePort"},
			removed: "spec/type spec/ports/port=80/nodePort",
		},
		"and with a type that has none": {
			situation: situation{
				kind: aService, live: "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}",
				manifest: "spec: {type: ClusterIP, ports: [{port: 80}]}", owners: owners{"kstar Apply": "spec/ports/port=80/port"},
			},
			want:    owners{"kstar Apply": "spec/ports/port=80/port spec/ports/port=80/nodePort"},
			removed: "spec/ports/port=80/nodePort",
		},
		"they stay with a type that has them": {situation: situation{
			kind: aService, live: "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}",
			manifest: "spec: {type: LoadBalancer, ports: [{port: 80}]}", owners: owners{"kstar Apply": "spec/ports/port=80/port"},
		}},
		"a list of a custom resource becomes empty": {
			situation: situation{kind: aWidget, live: "spec: {l: [a]}", manifest: "spec: {l: []}", owners: owners{"kstar Apply": "spec/l/=a"}},
			want:      owners{"kstar Apply": "spec/l/=a"}, removed: "spec/l/=a", withContent: true,
		},
		"a map of a custom resource becomes empty": {
			situation: situation{kind: aWidget, live: "spec: {a: 1}", manifest: "spec: {}", owners: owners{"kstar Apply": "spec/a"}},
			want:      owners{"kstar Apply": "spec/a"}, removed: "spec/a", withContent: true,
		},
		"it gets another field": {
			situation: situation{kind: aWidget, live: "spec: {a: 1}", manifest: "spec: {b: 1}", owners: owners{"kstar Apply": "spec/a"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := test.ownership(t).handOver(setOf(test.taken), setOf(test.released))
			if (h == nil) != (test.want == nil) {
				t.Fatalf("got the handover %+v", h)
			}
			if h == nil {
				return
			}
			if len(h.entries) != len(test.want) || h.withContent != test.withContent {
				t.Errorf("got %d entries, and withContent %t", len(h.entries), h.withContent)
			}
			for _, entry := range h.entries {
				who := entry.Manager + " " + string(entry.Operation)
				wantSet(t, who, newOwner(entry).fields, test.want[who])
			}
			wantSet(t, "removed", h.removed, test.removed)
		})
	}
}
