package write

import "testing"

func TestWhichOwnersAreKubectlWithAWholeObject(t *testing.T) {
	for _, test := range []struct {
		who, paths string
		want       bool
	}{
		{"kubectl-client-side-apply Update", "data/a", true},
		{"kubectl Apply", "data/a", true},
		{"kubectl.exe Update", "data/a", true},
		{"kubectl-create Update", "data/a", true},
		{"before-first-apply Update", "data/a", true},
		{"pipeline Update", "LAST_APPLIED", true},
		{"pipeline Apply", "LAST_APPLIED", false},
		{"kubectl-edit Update", "data/a", false},
		{"kubectl-patch Update", "data/a", false},
	} {
		o := situation{kind: aConfigMap, owners: owners{test.who: test.paths}}.ownership(t)
		if got := o.others[0].isKubectl(); got != test.want {
			t.Errorf("%s of %s: got %t", test.who, test.paths, got)
		}
	}
}

func TestAnUndoStatesNoWholeObject(t *testing.T) {
	if statesWholeObjects(kubectlItself, false) || !statesWholeObjects(kubectlItself, true) {
		t.Error("want only the applies of kubectl itself to count as an earlier manifest")
	}
}

func TestWhatKubectlHasLeft(t *testing.T) {
	const clientSide = "kubectl-client-side-apply Update"
	spec := func(lastApplied string, o owners) situation {
		return situation{kind: aWidget, live: "spec: {a: 1, b: 1, c: 1}", manifest: "spec: {a: 2}", lastApplied: lastApplied, owners: o}
	}
	undone := func(manifest string) situation {
		return situation{
			kind: aDeployment, live: "spec: {paused: true, selector: {}, template: {b: 1, annotations: {at: 1}}}", manifest: manifest,
			owners: owners{"kubectl Update": "spec/paused spec/template/b spec/template/annotations/at"},
		}
	}
	for name, test := range map[string]struct {
		situation
		applied, created, restored, unclear string
	}{
		"an apply, without its defaults": {
			situation: spec("spec: {a: 1, b: 1}", owners{clientSide: "spec/a spec/b spec/c LAST_APPLIED"}), applied: "spec/b",
		},
		"an applied field that has since been edited": {
			situation: spec("spec: {b: 0}", owners{clientSide: "LAST_APPLIED", "kubectl-edit Update": "spec/b spec/c"}), applied: "spec/b",
		},
		"one that another tool has since applied": {situation: spec("spec: {b: 0}", owners{"flux Apply": "spec/b"})},
		"one that has since been scaled":          {situation: spec("spec: {b: 0}", owners{"kubectl Update scale": "spec/b"})},
		"a server-side apply":                     {situation: spec("", owners{"kubectl Apply": "spec/a spec/b"}), applied: "spec/b"},
		"a create that the manifest restates":     {situation: spec("", owners{"kubectl-create Update": "spec/a spec/b"}), created: "spec/b"},
		"a create that it only adds to":           {situation: spec("", owners{"kubectl-create Update": "spec spec/b"}), unclear: "spec/b"},
		"a create of which it repeats only labels and keys": {
			situation: situation{
				kind: aPod, live: "metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a}]}",
				manifest: "metadata: {labels: {a: a}}, spec: {containers: [{name: a}]}",
				owners:   owners{"kubectl-run Update": "metadata/labels/a spec/containers/name=a/name spec/containers/name=a/image"},
			},
			unclear: "spec/containers/name=a/image",
		},
		"an unknown maker, without finalizers": {
			situation: situation{
				kind: aWidget, live: "metadata: {labels: {a: a}, finalizers: [hold]}, spec: {a: 1, b: 1}", manifest: "spec: {a: 2}",
				owners: owners{"before-first-apply Update": "metadata/labels/a metadata/finalizers/=hold spec/a spec/b"},
			},
			unclear: "metadata/labels/a spec/b",
		},
		"an undo, for a whole workload": {
			situation: undone("spec: {selector: {}, template: {}}"),
			restored:  "spec/template/b spec/template/annotations/at", unclear: "spec/template/annotations/at",
		},
		"an undo, for a part": {situation: undone("spec: {template: {}}")},
		"a key of a Secret that kubectl has failed to remove": {
			situation: situation{
				kind: aSecret, live: "type: Opaque, data: {a: YQ==, b: Yg==}", lastApplied: "stringData: {a: a}", manifest: "stringData: {a: a}",
				owners: owners{clientSide: "type data/a data/b LAST_APPLIED"},
			},
			applied: "data/b",
		},
		"an account that it has failed to remove": {
			situation: situation{
				kind: aPod, live: "spec: {serviceAccountName: a, dnsPolicy: Default}", lastApplied: "spec: {}", manifest: "spec: {}",
				owners: owners{clientSide: "spec/serviceAccountName spec/dnsPolicy LAST_APPLIED"},
			},
			applied: "spec/serviceAccountName",
		},
	} {
		t.Run(name, func(t *testing.T) {
			left := test.ownership(t).leftovers()
			wantSet(t, "applied", left.applied, test.applied)
			wantSet(t, "created", left.created, test.created)
			wantSet(t, "restored", left.restored, test.restored)
			wantSet(t, "unclear", left.unclear, test.unclear)
		})
	}
}

func TestAnItemThatHoldsAKeptValueStaysWhole(t *testing.T) {
	o := situation{
		kind: aWidget, lastApplied: "spec: {}", manifest: "spec: {l: [{id: a}]}",
		live:   "spec: {l: [{id: a, p: 1, q: 1}, {id: b, p: 1, q: 1}, {id: c}]}",
		owners: owners{"kubectl Apply": "spec/l/id=a/id spec/l/id=a/p spec/l/id=a/q spec/l/id=b/p spec/l/id=b/q spec/l/id=c LAST_APPLIED"},
	}.ownership(t)
	kept := setOf("spec/l/id=a/p spec/l/id=b/p")
	wantSet(t, "outermost", o.outermost(kept), "spec/l/id=a/p spec/l/id=b")
	wantSet(t, "released", o.releasedBeside(kept), "spec/l/id=a/q spec/l/id=c")
}
