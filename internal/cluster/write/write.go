// Package write creates, applies, patches, deletes and evicts objects. Each write is strict, so that the server
// refuses a field that it would otherwise drop, and a write for a UID never reaches a later object of the same name.
package write

import (
	"context"
	"net/http"
	"regexp"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/preview"
)

var (
	echoedPatch = regexp.MustCompile(`patch: Invalid value: "(\\.|[^"\\])*": `)
	// A value in quotes has a known end, so the cause that follows it is kept. After any other, all the rest goes.
	echoedValue = regexp.MustCompile(`(?s)(Invalid value: )"(?:\\.|[^"\\])*"|(, got |Invalid value: |map\[).*`)
)

// permit asks the guard rails about a write. The audit log leaves out a dry run.
func permit(ctx context.Context, c *discovery.Client, action string, target effect.Target, dryRun bool) error {
	return effect.Permit(ctx, &effect.Effect{
		Name: action, Policy: c.Policy, Target: target, ReadOnly: dryRun, Unlogged: dryRun,
	})
}

// locate is [discovery.Client.Locate], but makes no request for a change that the guard rails deny.
func locate(ctx context.Context, c *discovery.Client, action string, ref api.Ref, dryRun bool) (api.Location, error) {
	if err := permit(ctx, c, action, c.Named(ctx, ref), dryRun); err != nil {
		return api.Location{}, err
	}
	l, err := c.Locate(ctx, ref)
	if err != nil {
		return l, err
	}
	return l, permit(ctx, c, action, l.Target(), dryRun)
}

// describe returns the effect of a write to an object that may exist.
func describe(c *api.Client, action string, l api.Location) *effect.Effect {
	e := &effect.Effect{Name: action, Policy: c.Policy, Target: l.Target()}
	if l.UID == "" { // otherwise the request itself names it
		e.Identify = func(ctx context.Context) string { return c.UIDOf(ctx, l) }
	}
	return e
}

// Removal returns the effect of a deletion or an eviction.
func Removal(c *api.Client, action string, l api.Location) *effect.Effect {
	e := describe(c, action, l)
	e.Diff = func(ctx context.Context) (string, error) {
		current, err := c.GetObject(ctx, l)
		if err != nil && !api.IsMissing(err) {
			return "", err
		}
		return DiffOf(ctx, c, l, jsonOf(current), nil)
	}
	return e
}

// perform changes one object with one request, which is an effect of that name unless it is a dry run.
func perform(ctx context.Context, c *discovery.Client, action string, l api.Location, r api.Request) ([]byte, error) {
	if r.Harmless {
		return send(ctx, c, l, r)
	}
	e := describe(c.Client, action, l)
	e.Target.Subresource = r.Subresource
	e.Diff = func(ctx context.Context) (string, error) { return diffOfRequest(ctx, c, l, r) }
	switch r.Method {
	case http.MethodPost:
		e.Identify = nil // an object that has the name already is not the one that is meant
	case http.MethodDelete:
		e = Removal(c.Client, action, l)
	}
	return performWrite(ctx, e, rehearse(c, l, r), func(ctx context.Context) ([]byte, error) { return send(ctx, c, l, r) })
}

// performWrite takes work through the gate whose answer is the object that it has written. The audit log gets that
// object's name and UID, which may be new.
func performWrite(
	ctx context.Context, e *effect.Effect, trying *rehearsal, work func(context.Context) ([]byte, error),
) (raw []byte, err error) {
	e.Try = func(ctx context.Context) (preview.Trial, error) {
		trial, err := trying.try(ctx)
		raw, e.Target.Name = trying.answer, trying.target.Name
		return trial, err
	}
	err = effect.Do(ctx, e, func(ctx context.Context) (err error) {
		raw, err = work(ctx)
		if answer, _ := api.NewObject(trying.target.Resource, raw); answer != nil && answer.UID != "" {
			e.Target.Name, e.Target.UID = answer.Name, string(answer.UID)
		}
		return err
	})
	return raw, err
}

// send makes a write's request. Only a preview's dry run of an object that it has changed goes elsewhere.
func send(ctx context.Context, c *discovery.Client, l api.Location, r api.Request) ([]byte, error) {
	if p := c.Previewed(ctx, l); r.Harmless && p != nil && (p.IsDeleted || p.Latest != nil) {
		return tryOnCopy(ctx, c, p, l, r)
	}
	return sendToServer(ctx, c, l, r)
}

func sendToServer(ctx context.Context, c *discovery.Client, l api.Location, r api.Request) ([]byte, error) {
	raw, err := c.Do(ctx, r)
	if err == nil {
		return raw, nil
	}
	if l.UID != "" && fault.Is(err, fault.Conflict, fault.Invalid) { // a changed UID gives either, by the request
		if err := confirmPresent(ctx, c, l); fault.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	return nil, withoutEcho(l, err)
}

// withoutEcho takes what was sent out of a write's error. The server repeats that, which may be all of a Secret.
func withoutEcho(l api.Location, err error) error {
	message := echoedPatch.ReplaceAllString(err.Error(), "")
	if l.Resource.Is(kinds.Secrets) {
		message = echoedValue.ReplaceAllString(message, "$1$2(not shown)")
	}
	return fault.Reword(err, fault.KindOf(err), "%s", message).WithHint("%s", fault.HintOf(err))
}

// confirmPresent returns [fault.NotFound] if the object with l's UID is gone.
func confirmPresent(ctx context.Context, c *discovery.Client, l api.Location) error {
	current, err := c.GetObject(ctx, l)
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
