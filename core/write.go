package core

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// strictly returns the query of a write, under which an unknown field is refused and not dropped.
func strictly() url.Values {
	return url.Values{"fieldValidation": {metav1.FieldValidationStrict}, "fieldManager": {fieldManager}}
}

var (
	echoedPatch = regexp.MustCompile(`patch: Invalid value: "(\\.|[^"\\])*": `)
	echoedValue = regexp.MustCompile(`(?s)(, got |Invalid value: |map\[).*`)
)

// write changes one object with one request, which is a deed unless it is a dry run.
func (c *Client) write(ctx context.Context, action string, l located, r request) ([]byte, error) {
	if r.harmless {
		return c.sendWrite(ctx, l, r)
	}
	d := &deed{action: action, target: l, subresource: r.subresource}
	return c.change(ctx, d, func(ctx context.Context) ([]byte, error) { return c.sendWrite(ctx, l, r) })
}

// change performs a deed whose answer is the object that it has written.
func (c *Client) change(ctx context.Context, d *deed, send func(context.Context) ([]byte, error)) (raw []byte, err error) {
	err = c.perform(ctx, d, func(ctx context.Context) (err error) {
		raw, err = send(ctx)
		var answer metav1.PartialObjectMetadata
		if c.options.Audit != nil && json.Unmarshal(raw, &answer) == nil && answer.UID != "" { // it may be new
			d.target.name, d.target.uid = answer.Name, answer.UID
		}
		return err
	})
	return raw, err
}

// locateToChange is locate, but makes no request for a change that is not allowed.
func (c *Client) locateToChange(ctx context.Context, action string, ref Ref) (located, error) {
	if err := c.permitAction(ctx, action, false); err != nil {
		return located{}, err
	}
	l, err := c.locate(ctx, ref)
	if err != nil {
		return l, err
	}
	return l, c.permitScope(l.resource, l.namespace, true)
}

func (c *Client) sendWrite(ctx context.Context, l located, r request) ([]byte, error) {
	raw, err := c.do(ctx, r)
	failure, failed := errors.AsType[*Error](err)
	if !failed {
		return raw, err
	}
	if l.uid != "" && (failure.kind == KindConflict || failure.kind == KindInvalid) { // which of the two depends on the request
		if err := c.confirmPresent(ctx, l); isKind(err, KindNotFound) {
			return nil, err
		}
	}
	// The server repeats what it was sent, which may be all of a Secret.
	message := echoedPatch.ReplaceAllString(err.Error(), "")
	if l.resource.GroupResource() == secrets.GroupResource() {
		message = echoedValue.ReplaceAllString(message, "$1(not shown)")
	}
	return nil, &Error{kind: failure.kind, hint: failure.hint, err: reworded{message, failure.err}}
}

// confirmPresent returns [KindNotFound] if the object with l's UID is gone.
func (c *Client) confirmPresent(ctx context.Context, l located) error {
	current, err := c.get(ctx, l.resource, l.namespace, l.name)
	if err == nil && current.UID != l.uid {
		return errorf(KindNotFound, "%s is not the one with the uid %s: another has taken its name", l, l.uid)
	}
	return err
}

// DeleteOptions say how an object is deleted. Its dependents follow in the background.
type DeleteOptions struct {
	// Detach returns once the deletion has begun, and not once the object is gone.
	Detach bool
	// MissingOK makes it no error that there is no such object. That there is no such kind still is one.
	MissingOK bool
}

// Delete deletes an object, and reports whether there was one.
func (c *Client) Delete(ctx context.Context, ref Ref, options DeleteOptions) (existed bool, err error) {
	l, err := c.locateToChange(ctx, "delete", ref)
	if err != nil {
		return false, err
	}
	r := l.request()
	r.method, r.body = http.MethodDelete, encode(deletionOf(l.uid))
	raw, err := c.write(ctx, "delete", l, r)
	if options.MissingOK && isKind(err, KindNotFound) && !apierrors.IsUnexpectedServerError(err) {
		return false, nil
	}
	if err == nil {
		c.shells.saw(l.resource, l.namespace, l.name, "")
	}
	if err != nil || options.Detach {
		return err == nil, err
	}
	var answer struct {
		Kind     string
		Metadata struct{ UID types.UID }
	}
	if json.Unmarshal(raw, &answer) == nil && answer.Kind == "Status" { // it is gone already
		return true, nil
	}
	l.uid = answer.Metadata.UID
	return true, c.awaitDeletion(ctx, l)
}

func deletionOf(uid types.UID) *metav1.DeleteOptions {
	options := &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)} // or a Job would leave its pods
	if uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	return options
}

// awaitDeletion waits for the end of a deletion that this client has begun.
func (c *Client) awaitDeletion(ctx context.Context, l located) error {
	_, err := c.awaitObject(ctx, l, goal{name: Gone})
	if failure, ok := errors.AsType[*Error](err); ok && ctx.Err() == nil {
		return errorf(KindLost, "the deletion of %s has begun, but its end was not seen: %w", l, err).withHint("%s", failure.hint)
	}
	return err
}
