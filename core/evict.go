package core

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Evict deletes one pod as soon as its disruption budget allows, and returns when it is gone.
func (c *Client) Evict(ctx context.Context, target Target) error {
	l, err := c.locatePod(ctx, target)
	if err = cmp.Or(err, c.permitAction(ctx, "evict", false)); err != nil {
		return err
	}
	if l.uid == "" { // or a second try could hit the pod's successor
		object, err := c.get(ctx, pods, l.namespace, l.name)
		if err != nil {
			return err
		}
		l.uid = object.UID
	}
	var begun bool
	err = c.perform(ctx, &deed{action: "evict", target: l}, func(ctx context.Context) (err error) {
		begun, err = c.requestEviction(ctx, l)
		return err
	})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) { // an eviction is new content, which that refuses
		c.options.Logger.InfoContext(ctx, fmt.Sprintf("%s goes with its namespace, which is being deleted", l))
	} else if !begun {
		return err
	}
	return c.awaitDeletion(ctx, l)
}

// requestEviction returns false and no error if the pod is gone already.
func (c *Client) requestEviction(ctx context.Context, l located) (begun bool, _ error) {
	r := l.request()
	r.method, r.subresource, r.body = http.MethodPost, "eviction", encode(policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: l.name}, DeleteOptions: deletionOf(l.uid),
	})
	retry, told := c.newRetrier("the eviction of "+l.String()), false
	for {
		_, err := c.sendWrite(ctx, l, r)
		budget, heldBack := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
		if !heldBack && apierrors.IsTooManyRequests(err) { // a webhook says so while it moves what runs in the pod
			budget.Message, heldBack = oneLine(err.Error(), 400), true
		}
		switch {
		case err == nil:
			return true, nil
		case isKind(err, KindNotFound) && isKind(c.confirmPresent(ctx, l), KindNotFound):
			return false, nil
		case strings.Contains(err.Error(), "more than one PodDisruptionBudget"):
			return false, errorf(KindFailed, "%s cannot be evicted, as more than one disruption budget covers it", l).withHint("narrow their selectors")
		case !heldBack:
			return false, err
		case !told:
			told = true
			c.options.Logger.InfoContext(ctx, fmt.Sprintf("%s cannot be evicted yet: %s", l, budget.Message))
		}
		if retry.pause(ctx, nil) != nil {
			return false, interrupted(ctx, "waiting to evict %s: %s", l, budget.Message)
		}
	}
}
