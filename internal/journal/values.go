package journal

import (
	"context"
	"encoding/json"
	"fmt"
)

// Recall returns the JSON that is stored under a name, or nil.
func (j *Journal) Recall(ctx context.Context, name string) ([]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.checkEntry(ctx, name); err != nil {
		return nil, err
	}
	return j.record.Values[name], nil
}

// Remember stores JSON under a name for which [Journal.Recall] has none. A roll-back stores nothing.
func (j *Journal) Remember(name string, value []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.IsRollingBack() {
		return nil
	}
	if j.record.Values == nil {
		j.record.Values = map[string]json.RawMessage{}
	}
	j.record.Values[name] = value
	return j.storeIfItFits(fmt.Sprintf("the value %q", name), func() { delete(j.record.Values, name) })
}
