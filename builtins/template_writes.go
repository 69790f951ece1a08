package builtins

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/runtime"
)

// templateWrites are what one run has done to the pod templates of workloads. The server cannot tell that, as all
// runs write under one manager's name. The interpreter lock guards them.
type templateWrites struct {
	last     map[workloadName]templateVersion
	inFlight map[chan struct{}]bool // each is closed when its write has returned
}

type workloadName struct {
	client                *core.Client
	kind, namespace, name string
}

// A templateVersion is the pod template that a workload had at one generation.
type templateVersion struct {
	uid        types.UID
	generation int64
	digest     [sha256.Size]byte
}

func (v templateVersion) isBefore(other templateVersion) bool {
	return v.uid == other.uid && v.generation < other.generation
}

// templateOf reports false unless o is a workload of apps/v1.
func templateOf(o *object) (workloadName, templateVersion, bool) {
	var workload struct {
		Metadata metav1.ObjectMeta
		Spec     struct{ Template *corev1.PodTemplateSpec }
	}
	if o == nil || o.source.APIVersion != "apps/v1" ||
		json.Unmarshal(o.json(), &workload) != nil || workload.Spec.Template == nil {
		return workloadName{}, templateVersion{}, false
	}
	canonical, _ := json.Marshal(workload.Spec.Template) // it came from JSON
	name := workloadName{client: o.client, kind: o.source.Kind, namespace: o.source.Namespace, name: o.source.Name}
	return name, templateVersion{
		uid: o.source.UID, generation: workload.Metadata.Generation, digest: sha256.Sum256(canonical),
	}, true
}

// beginWrite keeps the run's [templateWrites] for a call that writes objects, until end is called. wrap takes each
// answer. setsTemplate reports whether the call has said what its template is to be, and has not only got it back.
func (c cluster) beginWrite(
	dryRun bool, setsTemplate func(workloadName) bool,
) (wrap func(*core.Object) starlark.Value, end func()) {
	if dryRun {
		return c.objectValue, func() {}
	}
	w := run.Value[templateWrites](c.call.Context())
	if w.last == nil {
		w.last, w.inFlight = map[workloadName]templateVersion{}, map[chan struct{}]bool{}
	}
	done := make(chan struct{})
	w.inFlight[done] = true
	wrap = func(answer *core.Object) starlark.Value {
		o := newObject(c.client, answer)
		o.written = true
		name, version, isWorkload := templateOf(o)
		if isWorkload && setsTemplate(name) && !version.isBefore(w.last[name]) { // answers may overtake each other
			w.last[name] = version
		}
		return o
	}
	return wrap, func() {
		delete(w.inFlight, done)
		close(done)
	}
}

// withTemplate returns the kinds and names of the manifests that have a template, and not only another part.
func (m *manifestsArg) withTemplate() map[workloadName]bool {
	names := map[workloadName]bool{}
	for _, fields := range m.set.Items {
		if spec, _ := fields["spec"].(map[string]any); spec["template"] != nil {
			item := unstructured.Unstructured{Object: fields}
			names[workloadName{kind: item.GetKind(), name: item.GetName()}] = true
		}
	}
	return names
}

// patchesTemplate reports whether a patch, in plain Go values, touches spec.template.
func patchesTemplate(patch any) bool {
	if fields, isDict := patch.(map[string]any); isDict {
		spec, _ := fields["spec"].(map[string]any)
		return spec["template"] != nil
	}
	operations, _ := patch.([]any)
	return slices.ContainsFunc(operations, func(item any) bool {
		operation, _ := item.(map[string]any)
		path, _ := operation["path"].(string)
		return operation["op"] != "test" && (path == "/spec" || strings.HasPrefix(path, "/spec/template"))
	})
}

// replaced reports whether latest has neither the template of written nor one that the run has written since.
func (w *templateWrites) replaced(written, latest *object) bool {
	name, ours, isWorkload := templateOf(written)
	_, current, _ := templateOf(latest)
	if !isWorkload || !written.written || current.digest == ours.digest {
		return false
	}
	if last, exists := w.last[name]; exists && !last.isBefore(ours) {
		ours = last
	}
	return current.digest != ours.digest && !current.isBefore(ours)
}

func k8sTemplateReplaced(call *runtime.Call) (starlark.Value, error) {
	var written starlark.Value
	var latest *object
	if err := call.Unpack("written", &written, "latest", &latest); err != nil {
		return nil, err
	}
	writes := run.Value[templateWrites](call.Context())
	if !writes.replaced(wholeObject(written), wholeObject(latest)) {
		return starlark.False, nil
	}

	// A watch can show another thread's write before that thread has its answer.
	inFlight := slices.Collect(maps.Keys(writes.inFlight))
	err := runtime.Block(call, "", func(ctx context.Context) error {
		for _, done := range inFlight {
			select {
			case <-done:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return starlark.Bool(writes.replaced(wholeObject(written), wholeObject(latest))), err
}
