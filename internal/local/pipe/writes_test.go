package pipe_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/testkit"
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

func TestWritesGoOnOnceTheOneThatWasGivenUpHasReturned(t *testing.T) {
	stopping := make(chan struct{})
	close(stopping)
	writes := pipe.Writes{Stopping: stopping}
	reader, unread := io.Pipe()
	if _, err := writes.Write(unread, []byte("first")); !errors.Is(err, pipe.ErrUnread) {
		t.Fatalf("got %v, want %v", err, pipe.ErrUnread)
	}
	defer reader.Close()
	go io.Copy(io.Discard, reader)
	var next strings.Builder
	testkit.Eventually(t, "a write to succeed", func() bool {
		_, err := writes.Write(&next, []byte("later"))
		return err == nil
	})
	if next.String() != "later" {
		t.Errorf("got %q", &next)
	}
}
