package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// Allows asks the cluster whether the client may use a verb.
func (c *Client) Allows(ctx context.Context, verb string, l Location, subresource string) (bool, error) {
	if err := c.Policy.PermitRead(l.Target()); err != nil {
		return false, err
	}
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: verb, Group: l.Resource.Group, Resource: l.Resource.Resource, Subresource: subresource,
		Namespace: l.Namespace, Name: l.Name,
	}
	raw, err := c.Do(ctx, Request{
		Resource: kinds.AccessReviews, Method: http.MethodPost, Body: Encode(review), Harmless: true,
	})
	switch {
	case err != nil:
		return false, err
	case json.Unmarshal(raw, &review) != nil:
		return false, Garbled(kinds.AccessReviews)
	case !review.Status.Allowed && !review.Status.Denied && review.Status.EvaluationError != "":
		return false, fault.New(fault.Unavailable, "the cluster cannot tell: %s", review.Status.EvaluationError)
	}
	return review.Status.Allowed, nil
}

// Require returns the error that a request would get for lack of one of the verbs, without making it.
func (c *Client) Require(ctx context.Context, l Location, subresource string, verbs ...string) error {
	for _, verb := range verbs {
		allowed, err := c.Allows(ctx, verb, l, subresource)
		if err != nil {
			return err
		}
		if allowed {
			continue
		}
		scope := "at the cluster scope"
		if l.Namespace != "" {
			scope = fmt.Sprintf("in the namespace %q", l.Namespace)
		}
		return Refused(http.StatusForbidden, apierrors.NewForbidden(l.Resource.GroupResource(), l.Name,
			fmt.Errorf("this user cannot %s resource %q in API group %q %s",
				verb, path.Join(l.Resource.Resource, subresource), l.Resource.Group, scope)))
	}
	return nil
}

// RequireUpgrade is [Client.Require] for the streams of a pod, such as those of exec.
func (c *Client) RequireUpgrade(ctx context.Context, pod Location, subresource string) error {
	const firstToNeedCreate = 35 // for WebSocket, which asks with a GET
	refusal := c.Require(ctx, pod, subresource, "create")
	if !fault.Is(refusal, fault.Forbidden) {
		return refusal
	}
	if minor, err := c.MinorVersion(ctx, pod.Namespace); err == nil && minor < firstToNeedCreate &&
		c.Require(ctx, pod, subresource, "get") == nil {
		return nil
	}
	return refusal
}
