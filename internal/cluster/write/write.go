// Package write creates, applies, patches, deletes and evicts objects. Each write is strict, so that the server
// refuses a field that it would otherwise drop, and a write for a UID never reaches a later object of the same name.
package write

import (
	"context"
	"regexp"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

var (
	echoedPatch = regexp.MustCompile(`patch: Invalid value: "(\\.|[^"\\])*": `)
	// A value in quotes has a known end, so the cause that follows it is kept. After any other, all the rest goes.
	echoedValue = regexp.MustCompile(`(?s)(Invalid value: )"(?:\\.|[^"\\])*"|(, got |Invalid value: |map\[).*`)
)

// locate is [discovery.Client.Locate], but makes no request for a change that the guard rails deny.
func locate(ctx context.Context, c *discovery.Client, action string, ref api.Ref, dryRun bool) (api.Location, error) {
	l := c.Named(ctx, ref)
	err := c.PermitAction(ctx, action, dryRun)
	if err == nil {
		if l, err = c.Locate(ctx, ref); err != nil {
			return l, err
		}
		err = c.PermitWrite(l.Resource, l.Namespace)
	}
	if dryRun { // which the audit log leaves out
		return l, err
	}
	return l, c.NoteDenied(ctx, &api.Action{Name: action, Target: l}, err)
}

// perform changes one object with one request, which is an action of that name unless it is a dry run.
func perform(ctx context.Context, c *discovery.Client, name string, l api.Location, r api.Request) ([]byte, error) {
	if r.Harmless {
		return send(ctx, c, l, r)
	}
	action := &api.Action{Name: name, Target: l, Subresource: r.Subresource}
	return performAction(ctx, c, action, func(ctx context.Context) ([]byte, error) { return send(ctx, c, l, r) })
}

// performAction performs an action whose answer is the object that it has written. The audit log gets that
// object's name and UID, which may be new.
func performAction(
	ctx context.Context, c *discovery.Client, action *api.Action, do func(context.Context) ([]byte, error),
) (raw []byte, err error) {
	err = c.Perform(ctx, action, func(ctx context.Context) (err error) {
		raw, err = do(ctx)
		if answer, _ := api.NewObject(action.Target.Resource, raw); answer != nil && answer.UID != "" {
			action.Target.Name, action.Target.UID = answer.Name, answer.UID
		}
		return err
	})
	return raw, err
}

// send makes a write's request, and keeps what was sent out of its error.
func send(ctx context.Context, c *discovery.Client, l api.Location, r api.Request) ([]byte, error) {
	raw, err := c.Do(ctx, r)
	if err == nil {
		return raw, nil
	}
	if l.UID != "" && fault.Is(err, fault.Conflict, fault.Invalid) { // a changed UID gives either, by the request
		if err := confirmPresent(ctx, c, l); fault.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	// The server repeats what it was sent, which may be all of a Secret.
	message := echoedPatch.ReplaceAllString(err.Error(), "")
	if l.Resource.Is(kinds.Secrets) {
		message = echoedValue.ReplaceAllString(message, "$1$2(not shown)")
	}
	return nil, fault.Reword(err, fault.KindOf(err), "%s", message).WithHint("%s", fault.HintOf(err))
}

// confirmPresent returns [fault.NotFound] if the object with l's UID is gone.
func confirmPresent(ctx context.Context, c *discovery.Client, l api.Location) error {
	current, err := c.Get(ctx, l)
	if err == nil && current.UID != l.UID {
		return fault.New(fault.NotFound, "%s is not the one with the uid %s: another has taken its name", l, l.UID)
	}
	return err
}

// written returns the object in the answer to a write.
func written(res kinds.Resource, raw []byte) (*api.Object, error) {
	object, err := api.NewObject(res, raw)
	if err != nil {
		return nil, fault.New(fault.Lost, "the write was sent and may have happened: %w", err)
	}
	return object, nil
}
