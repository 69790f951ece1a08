package runtime

import (
	"context"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/script/data"
)

func stepBuiltins() []Builtin {
	return []Builtin{
		{
			Name: "step", Returns: "None", Params: "name: string, fn: function[T], *args, **kwargs",
			Fn: withFunction(passArgumentsApart, runStep),
			Doc: "Calls `fn`, unless an earlier attempt at this run has finished the step of that name. It needs a " +
				"[`lock`](locks.md), and a name that no other step of the run has. What is safe to repeat needs no step.\n\n" +
				"Only a step that has failed before it could change anything may be tried again, as by `retry`. A `defer` " +
				"inside a step is `invalid`, except within a `scope`, and so is a step inside a deferred call.",
		},
		{
			Name: "remember", Effect: Changes, UsesOnlyCore: true, Returns: "any", Params: "name: string, value: any = None",
			Fn: remember,
			Doc: "Stores a value in the record of the run's [`lock`](locks.md), and returns it. If the record has that " +
				"name already, as in a resumed run, it returns what is there, and that is never replaced. With no `value` " +
				"it only reads, and gives `None` for a name that the record lacks.\n\n" +
				"A value is `None`, a bool, a number, a string, or a list or a dict of those with strings for keys. A tuple " +
				"comes back as a list. A secret is `invalid`, and a record of more than 128 KiB a `limit`.",
		},
	}
}

func runStep(call *Call, fn starlark.Callable) (starlark.Value, error) {
	var name string
	if err := call.Unpack("name", &name); err != nil {
		return nil, err
	}
	t := call.run.current
	if err := t.refreshRecord(); err != nil {
		return nil, err
	}
	outer := t.ctx
	inner, step, err := call.run.journal.BeginStep(outer, name)
	if step == nil {
		return nil, err
	}
	t.ctx = inner
	_, failure := t.call(fn, call.bound.Args, call.bound.Kwargs)
	t.ctx = outer

	mayHaveChanged, err := step.End(failure != nil)
	switch {
	case failure != nil && mayHaveChanged:
		return nil, failure.afterChange("the step " + starlark.String(name).String())
	case failure != nil:
		return nil, failure
	case err == nil:
		_ = t.confirmRecord() // the step is done all the same, and no change starts until the record says so
	}
	return nil, err
}

// confirmRecord waits until the Lease has the run's record as it stands.
func (t *task) confirmRecord() error {
	if !t.run.journal.IsLocked() {
		return nil
	}
	return t.block("the record of the lock", t.site(), func(ctx context.Context) error {
		return t.run.journal.Confirm(ctx)
	})
}

func remember(call *Call) (starlark.Value, error) {
	var name string
	var value starlark.Value = starlark.None
	if err := call.Unpack("name", &name, "value", &value); err != nil {
		return nil, err
	}
	stored, err := call.run.journal.Recall(call.Context(), name)
	if err != nil || stored == nil && !call.Given("value") {
		return nil, err
	}
	if stored == nil {
		stored, err = call.run.store(name, value)
		if err != nil {
			return nil, err
		}
	}
	// Every attempt gets what has been through the record, so that none can tell whether it is the first.
	return data.DecodeJSON(string(stored))
}

func (r *execution) store(name string, value starlark.Value) (encoded []byte, _ error) {
	const maxParts = 1 << 17 // no record has room for more, and a list that holds itself has no end
	check := plainCheck{secrets: &r.secrets, partsLeft: maxParts}
	if err := check.visit(value, 0); err != nil {
		return nil, err
	}
	encoded, err := data.EncodeJSON(value, "")
	if err != nil {
		return nil, err
	}
	if err := r.journal.Remember(name, encoded); err != nil {
		return nil, err
	}
	return encoded, r.current.confirmRecord()
}

// A plainCheck refuses a value that would not come back from JSON as it is, or that shows a secret.
type plainCheck struct {
	secrets   *secret.Set
	partsLeft int
}

func (c *plainCheck) visit(v starlark.Value, depth int) error {
	c.partsLeft -= 1 + max(starlark.Len(v), 0)/2
	if c.partsLeft < 0 || depth > data.MaxDepth {
		return fault.New(fault.Limit, "the value is too large for the record of a lock, which may have 128 KiB").
			WithHint("keep large data in a file or an object, and remember its name")
	}
	var parts []starlark.Value
	switch v := v.(type) {
	case starlark.NoneType, starlark.Bool:
	case starlark.Int, starlark.Float:
		// A short secret is part of many numbers by chance.
		if left := c.secrets.RedactData(v.String()); left != v.String() && !strings.ContainsAny(left, "0123456789") {
			return holdsSecret()
		}
	case data.Secret:
		return holdsSecret()
	case starlark.String:
		if !utf8.ValidString(string(v)) {
			return fault.New(fault.Invalid, "the value has a string that is not UTF-8").WithHint("use base64.encode")
		}
		if secret.RedactCommand(string(v), c.secrets) != string(v) {
			return holdsSecret()
		}
	case starlark.Tuple:
		parts = v
	case *starlark.List:
		parts, _ = data.Collect(v) // it fails only for a range
	case *starlark.Dict:
		for key, item := range v.Entries() {
			if key.Type() != "string" {
				return fault.New(fault.Invalid, "the value has a key of type %s, and only a string can be stored", key.Type())
			}
			parts = append(parts, key, item)
		}
	default:
		return fault.New(fault.Invalid, "a value of type %s cannot be stored", v.Type()).
			WithHint("remember the fields that are needed, such as a pod's .name; k8s.to_dict makes a dict of an object")
	}
	for _, part := range parts {
		if err := c.visit(part, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func holdsSecret() error {
	return fault.New(fault.Invalid, "the value holds a secret, and anyone who may read the Lease would see it").
		WithHint("keep it in a Secret, and read it again in each attempt")
}
