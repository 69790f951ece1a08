package pipe_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/testkit"
)

func TestAWriteThatWasGivenUpKeepsItsDataAndHoldsUpNoFile(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	testkit.Must(t, err)
	defer file.Close()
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
		if n, err := writes.Write(file, data); n != len(data) || err != nil {
			t.Errorf("the file took %d bytes: %v", n, err)
		}
		if _, err := io.ReadFull(reader, data); string(data) != "first" {
			t.Errorf("the pipe has %q: %v", data, err)
		}
	})
}
