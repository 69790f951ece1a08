// Package lease keeps the lock of a run, and its record, in one Lease. Package journal says what the record means.
//
// Every write names the resource version that its writer has seen. So of two runs that take a lock only one succeeds, a
// write that succeeds proves that the lock is still held, and one that arrives late changes nothing.
//
// No two clocks are compared. A holder starts changes only within [validity] of sending a write that has succeeded, and
// another run takes its place only after it has itself seen no such write for [silence].
package lease

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// These are part of the record's format, as a run may meet the holder of another release.
const (
	recordAnnotation = "kstar.run/record"
	lockLabel        = "kstar.run/lock"

	renewalPeriod = 3 * time.Second
	validity      = 10 * time.Second
	silence       = 15 * time.Second
)

// A store makes the requests for one Lease.
type store struct {
	client *api.Client
	at     api.Location
}

func locate(ctx context.Context, c *api.Client, namespace, name string) (store, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return store{}, fault.New(fault.Invalid, "%.100q cannot be the name of a lock", name).
			WithHint("a Lease's name has up to 253 lower-case letters, digits, - and ., and a letter or digit at each end")
	}
	at, err := c.LocateIn(ctx, kinds.Leases, api.Ref{Namespace: namespace, Name: name})
	return store{client: c, at: at}, err
}

func (s store) effect(action string) *effect.Effect {
	return &effect.Effect{Name: action, Policy: s.client.Policy, Target: s.at.Target(), OnLock: true}
}

func (s store) newRetrier() *api.Retrier {
	return s.client.NewRetrier(fmt.Sprintf("the connection for the lock %q", s.at.Name))
}

// A lease is one as the server has sent it.
type lease struct{ coordinationv1.Lease }

// send makes one request that its caller repeats, and does not wait for longer than the answer could be of use.
func (s store) send(ctx context.Context, r api.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, validity)
	defer cancel()
	return s.client.Do(ctx, r)
}

func (s store) exchange(ctx context.Context, r api.Request) (*lease, error) {
	raw, err := s.send(ctx, r)
	if err != nil {
		return nil, err
	}
	object, err := api.NewObject(kinds.Leases, raw)
	if err != nil {
		return nil, err
	}
	return decode(object)
}

func decode(object *api.Object) (*lease, error) {
	l := &lease{}
	return l, object.Decode(&l.Lease)
}

// get returns nil if there is no Lease.
func (s store) get(ctx context.Context) (*lease, error) {
	l, err := s.exchange(ctx, s.at.Request())
	if api.IsMissing(err) {
		return nil, nil
	}
	return l, err
}

func (s store) creation(identity string, record []byte) api.Request {
	now := metav1.NowMicro()
	return api.Request{
		Resource: kinds.Leases, Namespace: s.at.Namespace, Method: http.MethodPost, Query: api.StrictQuery(),
		Body: api.Encode(coordinationv1.Lease{
			TypeMeta: metav1.TypeMeta{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: kinds.Leases.Kind},
			ObjectMeta: metav1.ObjectMeta{
				Name: s.at.Name, Labels: map[string]string{lockLabel: "true"},
				Annotations: map[string]string{recordAnnotation: string(record)},
			},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: &identity, LeaseDurationSeconds: new(int32(silence / time.Second)), RenewTime: &now,
			},
		}),
	}
}

// renewal returns the write that gives the Lease a holder, or with "" none, and unless that is nil a record. It is a
// patch, since an update would create a Lease that someone has deleted.
func (s store) renewal(resourceVersion, identity string, record []byte) api.Request {
	metadata := map[string]any{"resourceVersion": resourceVersion}
	if record != nil {
		metadata["annotations"] = map[string]string{recordAnnotation: string(record)}
	}
	r := s.at.Request()
	r.Method, r.PatchType, r.Query = http.MethodPatch, types.MergePatchType, api.StrictQuery()
	r.Body = api.Encode(map[string]any{
		"metadata": metadata, "spec": map[string]any{"holderIdentity": identity, "renewTime": metav1.NowMicro()},
	})
	return r
}

func (s store) deletion(resourceVersion string) api.Request {
	r := s.at.Request()
	r.Method = http.MethodDelete
	r.Body = api.Encode(metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &resourceVersion}})
	return r
}

// isOutdated reports whether a write has failed because the Lease is not as its writer has seen it.
func isOutdated(err error) bool { return fault.Is(err, fault.Conflict) || api.IsMissing(err) }

// repeatable returns the error of a write as a [api.Retrier] is to take it. The resource version makes a second try
// safe.
func repeatable(err error) error {
	if fault.Is(err, fault.Lost) {
		return fault.New(fault.Unavailable, "%w", err)
	}
	return err
}

// holder returns "" if the Lease is nobody's, or is nil.
func (l *lease) holder() string {
	if l == nil || l.Spec.HolderIdentity == nil {
		return ""
	}
	return *l.Spec.HolderIdentity
}

// isSameRenewal reports whether no run has written since earlier was read. Another's label is no sign of life.
func (l *lease) isSameRenewal(earlier *lease) bool {
	return l != nil && l.holder() == earlier.holder() && l.Spec.RenewTime.Equal(earlier.Spec.RenewTime)
}

// written returns when kstar last wrote the Lease. The API server notes that by its own clock.
func (l *lease) written() time.Time {
	for _, entry := range l.ManagedFields {
		if entry.Manager == api.FieldManager && entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Time != nil {
			return entry.Time.UTC()
		}
	}
	if l.Spec.RenewTime != nil { // as in a fixture
		return l.Spec.RenewTime.UTC()
	}
	return l.CreationTimestamp.UTC()
}

// found returns the Lease's record.
func (l *lease) found() (*journal.Found, error) {
	encoded, isOurs := l.Annotations[recordAnnotation]
	if !isOurs {
		return nil, fault.New(fault.Conflict, "the Lease %q in the namespace %q is not one of kstar's", l.Name, l.Namespace).
			WithHint("give the lock another name")
	}
	record, err := journal.Decode(l.Name, []byte(encoded))
	if err != nil {
		return nil, err
	}
	return &journal.Found{Record: record, IsHeld: l.holder() != "", Written: l.written()}, nil
}

// holderName returns the holder without the random part that makes it one attempt's.
func (l *lease) holderName() string {
	name, _, _ := strings.Cut(l.holder(), identitySeparator)
	return name
}

const identitySeparator = " #"
