package pipe_test

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"github.com/kstar-run/kstar/internal/local/pipe"
)

func TestAWriteThatWasGivenUpKeepsItsData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopping := make(chan struct{})
		close(stopping)
		writes, data := pipe.Writes{Stopping: stopping}, []byte("first")
		reader, unread := io.Pipe()
		for range 2 {
			if _, err := writes.Write(unread, data); !errors.Is(err, pipe.ErrUnread) {
				t.Errorf("got %v, want %v", err, pipe.ErrUnread)
			}
			copy(data, "later")
		}
		if _, err := io.ReadFull(reader, data); string(data) != "first" {
			t.Errorf("the pipe has %q: %v", data, err)
		}
	})
}
