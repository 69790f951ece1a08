package write

import (
	"context"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/preview"
)

// Evict deletes one pod as soon as its disruption budget allows, and returns when it is gone.
func Evict(ctx context.Context, c *discovery.Client, target lookup.Target) error {
	if _, err := lookup.Locate(ctx, c.Client, target); err != nil { // it is no pod
		return err
	}
	l, err := locate(ctx, c, "evict", target.Ref(), false)
	if err != nil {
		return err
	}
	if l.UID == "" { // or a second try could hit the pod's successor
		object, err := c.GetObject(ctx, l)
		if err != nil {
			return err
		}
		l.UID = object.UID
	}
	var begun bool
	e := Removal(c.Client, "evict", l)
	e.Try = func(ctx context.Context) (preview.Trial, error) {
		trial, err := rehearse(c, l, eviction(l)).tryEviction(ctx)
		begun = err == nil
		return trial, err
	}
	err = effect.Do(ctx, e, func(ctx context.Context) (err error) {
		begun, err = requestEviction(ctx, c, l)
		return err
	})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) { // an eviction is new content, which that refuses
		c.Inform(ctx, "%s goes with its namespace, which is being deleted", l)
	} else if !begun {
		return err
	}
	return awaitDeletion(ctx, c, l)
}

func eviction(l api.Location) api.Request {
	r := l.Request()
	r.Method, r.Subresource, r.Body = http.MethodPost, "eviction", api.Encode(policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name}, DeleteOptions: deletionOf(l.UID),
	})
	return r
}

// heldBackBy returns the reason for which an eviction may be allowed only later, if that is what err says.
func heldBackBy(err error) (reason string, isHeldBack bool) {
	if budget, isBudget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); isBudget {
		return budget.Message, true
	}
	if apierrors.IsTooManyRequests(err) { // a webhook says so while it moves what runs in the pod
		return termtext.Excerpt(err.Error(), 400), true
	}
	return "", false
}

// explainEviction rewords the 500 that no later try would mend.
func explainEviction(l api.Location, err error) error {
	if strings.Contains(err.Error(), "more than one PodDisruptionBudget") {
		return fault.New(fault.Failed, "%s cannot be evicted, as more than one disruption budget covers it", l).
			WithHint("narrow their selectors")
	}
	return err
}

// requestEviction returns false and no error if the pod is gone already.
func requestEviction(ctx context.Context, c *discovery.Client, l api.Location) (begun bool, _ error) {
	retry, told := c.NewRetrier("the eviction of "+l.String()), false
	// A timeout that ends the wait for a budget may fall in the middle of a request. That request
	// gets time to finish, since the outcome would otherwise be unknown for no reason.
	outlasting, release := c.CleanupContext(ctx)
	defer release()
	attemptCtx := ctx
	for {
		_, err := send(attemptCtx, c, l, eviction(l))
		reason, heldBack := heldBackBy(err)
		switch {
		case err == nil:
			return true, nil
		case fault.Is(err, fault.NotFound) && fault.Is(confirmPresent(ctx, c, l), fault.NotFound):
			return false, nil
		case fault.Is(err, fault.Canceled) && ctx.Err() != nil: // it has not been sent, as when the run's lock is in doubt
			return false, fault.Interrupted(ctx, "waiting to evict %s", l)
		case !heldBack:
			return false, explainEviction(l, err)
		case !told:
			told = true
			attemptCtx = outlasting
			c.Inform(ctx, "%s cannot be evicted yet: %s", l, reason)
		}
		if retry.Pause(ctx, nil) != nil {
			return false, fault.Interrupted(ctx, "waiting to evict %s: %s", l, reason)
		}
	}
}
