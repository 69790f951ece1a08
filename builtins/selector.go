package builtins

import (
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/workload"
	"github.com/kstar-run/kstar/runtime"
)

// A selectorArg is a label selector in any of its forms.
type selectorArg struct {
	text     string
	location location
	owner    *core.Object // if it is a workload's
	named    string       // such as deploy/web, in the place of text
}

func selectsEverything(what string) error {
	return fault.New(fault.Invalid, "%s would select everything", what).
		WithHint("leave the argument out if that is what you want")
}

func (s *selectorArg) Unpack(v starlark.Value) (err error) {
	if o := wholeObject(v); o != nil && standInOf(v) != nil {
		v = o
	}
	switch v := v.(type) {
	case starlark.String:
		s.text, s.named, err = kinds.SplitSelector(string(v))
	case starlark.IterableMapping:
		if o := wholeObject(v); o != nil {
			s.location, s.owner = o.location(), o.source
			s.text, err = workload.PodSelector(o.json())
			if err != nil {
				err = fault.New(fault.Invalid, "%w", err)
			}
		} else {
			s.text, err = mappingSelector(v)
		}
	default:
		return fmt.Errorf("got %s, want string, dict, LabelSelector or workload", v.Type())
	}
	if err == nil && s.text == "" && s.named == "" {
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

// selection unpacks pairs, and then a call's selector and fields, and where they apply.
func (h host) selection(call *runtime.Call, pairs ...any) (core.Selection, cluster, error) {
	var selector selectorArg
	var fields filterArg
	c, err := h.cluster(call, &selector.location, append(pairs, "selector", &selector, "fields", &fields)...)
	return core.Selection{
		Namespace: c.namespace, Labels: selector.text, Fields: string(fields), Owner: selector.owner,
		Workload: selector.named,
	}, c, err
}

// selectedOfKind is selection for a call that takes a kind and a selector in place of refParams.
func (h host) selectedOfKind(call *runtime.Call, pairs ...any) (kind string, _ core.Selection, _ cluster, _ error) {
	if call.Unpack("kind", &kind) != nil || strings.Contains(kind, "/") || call.Given("name") {
		return "", core.Selection{}, cluster{}, errors.New("want one object, or a kind and a selector, and not both")
	}
	selection, c, err := h.selection(call, pairs...)
	return kind, selection, c, err
}

var errTargetOrSelector = errors.New("want a target or a selector, and not both")

// hasSelector reports whether a call has a selector of either sort.
func hasSelector(call *runtime.Call) bool { return isSet(call, "selector") || isSet(call, "fields") }
