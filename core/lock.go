package core

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/lease"
)

// LockOptions say where a lock is, and how long to wait for it.
type LockOptions struct {
	// Namespace is that of the Lease. Empty means the client's.
	Namespace string
	// Wait is how long a holder that is alive is waited for.
	Wait time.Duration
}

// TakeLock does what a script's call of lock does. ctx must be that of a builtin's call, since the lock is held until
// that run has ended.
func (c *Client) TakeLock(ctx context.Context, name string, options LockOptions) error {
	return public(lease.Take(ctx, c.api, options.Namespace, name, options.Wait))
}

// A Lock is the record that a script's run keeps in a Lease.
type Lock struct {
	Namespace, Name string
	// Err says why the record cannot be read. The fields below are then empty.
	Err error

	// Script is the script's name. Holder names the process of its latest attempt, which has taken the lock at Since.
	Script, Holder string
	Since          time.Time
	// Held is false once that attempt has ended. If it is true, the holder may be alive or dead: one that is alive
	// writes to the Lease every few seconds, and Written is when it last has, by the API server's clock.
	Held    bool
	Written time.Time
	// Progress says for people at which step the run is.
	Progress string
	// Ended is empty until main has ended. Then it is "success", or the cause that on_failure gets.
	Ended string
	Steps []LockStep
	// Values are what the script has remembered.
	Values map[string]json.RawMessage
	// Deferred names the deferred calls that are yet to run, each with its line.
	Deferred []string
}

// A LockStep is a step that has finished, or has begun a change.
type LockStep struct {
	// State is "done", "open" or "unknown". Explanation says for people why it is unknown.
	Name, State, Explanation string
}

func newLock(read lease.Lock) *Lock {
	lock, found := &Lock{Namespace: read.Namespace, Name: read.Name, Err: public(read.Problem)}, read.Found
	if found == nil {
		return lock
	}
	lock.Script, lock.Holder, lock.Since, lock.Held = found.Script, found.Holder, found.Since, found.IsHeld
	lock.Written, lock.Progress, lock.Ended, lock.Values = found.Written, found.Progress(), found.Ended, found.Values
	for _, step := range found.Steps {
		lock.Steps = append(lock.Steps, LockStep{Name: step.Name, State: string(step.State), Explanation: step.Explanation()})
	}
	for _, call := range found.Due() {
		lock.Deferred = append(lock.Deferred, call.String())
	}
	return lock
}

// Locks returns those of a namespace, which may be [AllNamespaces], sorted by namespace and name.
func (c *Client) Locks(ctx context.Context, namespace string) ([]*Lock, error) {
	locks, err := lease.List(ctx, c.api, namespace)
	return convertAll(locks, newLock), public(err)
}

// GetLock returns one. A record that cannot be read is an error.
func (c *Client) GetLock(ctx context.Context, namespace, name string) (*Lock, error) {
	lock, err := lease.Get(ctx, c.api, namespace, name)
	if err != nil {
		return nil, public(err)
	}
	return newLock(lock), nil
}

// ForgetLock deletes a lock with its record, and returns what that was. If it is held, ForgetLock first watches it for
// 15 seconds, and a holder that is alive is a [KindConflict].
func (c *Client) ForgetLock(ctx context.Context, namespace, name string) (*Lock, error) {
	lock, err := lease.Forget(ctx, c.api, namespace, name)
	if err != nil {
		return nil, public(err)
	}
	return newLock(lock), nil
}
