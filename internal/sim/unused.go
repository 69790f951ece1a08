package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/fault/spell"
)

// Unused describes the faults and programs that have had no effect, as after a slip in a name.
// It needs [Options.Record].
func (c *Cluster) Unused() (notes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cut := range c.cuts {
		if !cut.struck {
			notes = append(notes, strings.TrimSuffix(fmt.Sprintf("no exec was cut: none ran in %s with %q",
				cmp.Or(cut.Pod, "any pod"), cut.Command), ` with ""`))
		}
	}
	for _, r := range c.refusals {
		if !r.struck {
			notes = append(notes, fmt.Sprintf("no request was refused: none was to %s %s",
				cmp.Or(r.Verb, "use"), cmp.Or(r.Resource, "anything")+" "+r.Name))
		}
	}
	for _, f := range c.pullFailures {
		if !f.struck {
			notes = append(notes, "no pull failed: no container started with the image "+f.Image)
		}
	}
	for _, p := range c.programs {
		if err := c.checkSeen(p.Pod); err != nil {
			notes = append(notes, fmt.Sprintf("the program %s was in no pod: %v", p.Name, err))
		}
	}
	return notes
}

// checkSeen refuses a name, unless it is empty or some pod has had it. The caller holds the lock.
func (c *Cluster) checkSeen(pod string) error {
	if pod == "" || c.seenPods[pod] {
		return nil
	}
	return fmt.Errorf("the simulated cluster has never had a pod %s%s",
		pod, spell.Suggest(pod, slices.Sorted(maps.Keys(c.seenPods))))
}

// CheckSeen refuses a name, unless it is empty or some pod has had it.
func (c *Cluster) CheckSeen(pod string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.checkSeen(pod)
}
