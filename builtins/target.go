package builtins

import (
	"fmt"
	"regexp"
	"strings"

	"go.starlark.net/starlark"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/workload"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// wholeObject returns the Kubernetes object that v is or stands for, or nil.
func wholeObject(v starlark.Value) *object {
	if record, ok := v.(*data.Record); ok {
		v, _ = record.Source.(starlark.Value)
	}
	if o, ok := v.(*object); ok && o.source != nil {
		return o
	}
	return nil
}

// A targetArg is a pod or workload, by name or as kstar returned it.
type targetArg struct {
	core.Target
	origin  origin
	session *session // if it is one
}

func (t *targetArg) Unpack(v starlark.Value) error {
	if name, ok := v.(starlark.String); ok {
		t.Name = string(name)
		return nil
	}
	if s, ok := v.(*session); ok {
		t.Target, t.origin, t.session = s.Target(), origin{s.client, s.Target().Namespace}, s
		return nil
	}
	o := wholeObject(v)
	if o == nil {
		return fmt.Errorf("got %s, want a name, or a pod that kstar returned", v.Type())
	}
	kind := schema.FromAPIVersionAndKind(o.source.APIVersion, o.source.Kind).GroupKind().String()
	t.Name, t.origin = strings.ToLower(kind)+"/"+o.source.Name, o.origin()
	if kind == "Pod" {
		t.Name, t.UID = o.source.Name, o.source.UID
	}
	return nil
}

// target unpacks a call's target and where it is.
func (h host) target(call *runtime.Call) (core.Target, cluster, error) {
	var target targetArg
	if err := call.Unpack("target", &target); err != nil {
		return core.Target{}, cluster{}, err
	}
	cluster, err := h.cluster(call, target.origin)
	target.Namespace = cluster.namespace
	return target.Target, cluster, err
}

// targetContainer also unpacks the container in which a command is to run. A session is its own.
func (h host) targetContainer(call *runtime.Call, container *string) (core.Target, cluster, error) {
	var target targetArg
	switch err := call.Unpack("target", &target, "container", container); {
	case err != nil:
		return core.Target{}, cluster{}, err
	case target.session == nil:
	case target.session.closed:
		return core.Target{}, cluster{}, fault.New(fault.Failed, "%s has been closed", target.session)
	case *container != "" && *container != target.session.Container():
		return core.Target{}, cluster{}, fault.New(fault.Invalid,
			"container=%q contradicts the first argument, which is %s", *container, target.session)
	default:
		*container = target.session.Container()
	}
	pod, c, err := h.target(call)
	if target.session != nil && target.session.byName {
		pod.UID = ""
	}
	return pod, c, err
}

// A selectorArg is a label selector in any of its forms.
type selectorArg struct {
	text   string
	origin origin
	owner  *core.Object // if it is a workload's
}

func selectsEverything(what string) error {
	return fault.New(fault.Invalid, "%s would select everything", what).
		WithHint("leave the argument out if that is what you want")
}

// workloadName is valid as a selector, of pods with a label of that name, and is never meant so.
var workloadName = regexp.MustCompile(
	`^(po|pods?|deploy|deployments?|sts|statefulsets?|ds|daemonsets?|rs|jobs?|svc|services?)/[a-z0-9.-]+$`)

func (s *selectorArg) Unpack(v starlark.Value) (err error) {
	switch v := v.(type) {
	case starlark.String:
		s.text = strings.TrimSpace(string(v))
		if workloadName.MatchString(s.text) {
			return fault.New(fault.Invalid, "%s is a name, not a label selector", v).
				WithHint(`select by labels, as in "app=web"; a watch takes one object's name as name=`)
		}
	case starlark.IterableMapping:
		if o := wholeObject(v); o != nil {
			s.origin, s.owner = o.origin(), o.source
			if s.text, err = workload.PodSelector(o.json()); err != nil {
				err = fault.New(fault.Invalid, "%w", err)
			}
		} else {
			s.text, err = mappingSelector(v)
		}
	default:
		return fmt.Errorf("got %s, want string, dict, LabelSelector or workload", v.Type())
	}
	if err == nil && s.text == "" {
		return selectsEverything(v.String())
	}
	return err
}

// mappingSelector renders a LabelSelector, or a mapping of labels. Each key and value is validated,
// so that none can add a term of its own.
func mappingSelector(mapping starlark.IterableMapping) (string, error) {
	var selector metav1.LabelSelector
	var target any = &selector.MatchLabels
	for _, key := range []starlark.String{"matchLabels", "matchExpressions"} {
		if _, found, _ := mapping.Get(key); found {
			target = &selector
		}
	}
	if err := decodeStrictly(mapping, target); err != nil {
		return "", err
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return "", fault.New(fault.Invalid, "%w", err)
	}
	return parsed.String(), nil
}

// A filterArg is a name or field selector that must not be empty.
type filterArg string

func (f *filterArg) Unpack(v starlark.Value) error {
	if err := starlark.UnpackArg(v, (*string)(f)); err != nil {
		return err
	}
	if strings.Trim(string(*f), " ,") == "" {
		return selectsEverything(v.String())
	}
	return nil
}

// selection unpacks a call's selector and fields, and where they apply.
func (h host) selection(call *runtime.Call) (core.Selection, cluster, error) {
	var selector selectorArg
	var fields filterArg
	if err := call.Unpack("selector", &selector, "fields", &fields); err != nil {
		return core.Selection{}, cluster{}, err
	}
	cluster, err := h.cluster(call, selector.origin)
	return core.Selection{
		Namespace: cluster.namespace, Labels: selector.text, Fields: string(fields), Owner: selector.owner,
	}, cluster, err
}
