package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A PullFailure is a fault: an image cannot be pulled.
type PullFailure struct {
	// Image is as a pod names it. Without a tag or a digest it means all of them.
	Image string
	// Duration is for how long. Zero means no end.
	Duration time.Duration
}

type pullFailure struct {
	PullFailure
	struck, over bool
}

// FailPull adds a failure, for the containers that start from now on.
func (c *Cluster) FailPull(failure PullFailure) error {
	if failure.Image == "" {
		return errors.New("the image is empty")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	added := &pullFailure{PullFailure: failure}
	c.pullFailures = append(c.pullFailures, added)
	if failure.Duration > 0 {
		c.after(failure.Duration, func() {
			added.over = true
			c.retryConfiguration()
		})
	}
	return nil
}

// failsToPull reports whether a container's image cannot be had, and then says so in its status.
// The caller holds the lock.
func (c *Cluster) failsToPull(box *sandbox, spec container) bool {
	i := slices.IndexFunc(c.pullFailures, func(f *pullFailure) bool {
		rest, isPrefix := strings.CutPrefix(spec.Image, f.Image)
		return !f.over && isPrefix && (rest == "" || strings.ContainsAny(rest[:1], ":@") && !strings.Contains(rest, "/"))
	})
	if i < 0 {
		return false
	}
	c.pullFailures[i].struck = true
	c.retryLater(box)
	status := spec.status()
	waits := status.State.Waiting
	if waits != nil && (waits.Reason == "ErrImagePull" || waits.Reason == "ImagePullBackOff") {
		return true
	}
	status.State = waiting("ErrImagePull", fmt.Sprintf("failed to pull image %q: not found", spec.Image))
	c.after(firstBackOff, func() {
		c.editContainer(box, spec.Name, func(current container) {
			status := current.status()
			if status.State.Waiting != nil && status.State.Waiting.Reason == "ErrImagePull" {
				status.State = waiting("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", spec.Image))
			}
		})
	})
	return true
}
