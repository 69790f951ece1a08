package secret

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestAWriterRedactsOutputThatIsCutAtAnyTwoBytes(t *testing.T) {
	var set Set
	set.Add("hunter2")
	set.Add("ter2nd-key") // which overlaps the first
	set.Add("pässwört")
	set.AddVariable("TOKEN", "hunter2-and-more") // which begins as the first does
	const output = "hunt hunter2, hunter2nd-key, hunter2-and-more hunter2-and pässwört aHVudGVyMg== hunter"
	const want = "hunt <secret>, <secret>, <secret> <secret>-and <secret> <secret> hunter"
	for first := range len(output) + 1 {
		for second := first; second <= len(output); second++ {
			var got strings.Builder
			w := &Writer{To: &got, Secrets: &set}
			for _, piece := range []string{output[:first], output[first:second], output[second:]} {
				if n, err := io.WriteString(w, piece); n != len(piece) || err != nil {
					t.Fatalf("a write of %q gave %d and %v", piece, n, err)
				}
			}
			if err := w.Flush(); err != nil || got.String() != want {
				t.Fatalf("cut at %d and %d: got %q and %v", first, second, &got, err)
			}
		}
	}
}

func TestAWriterReturnsTheErrorOfItsDestination(t *testing.T) {
	var set Set
	set.Add("hunter2")
	reader, closed := io.Pipe()
	reader.Close()
	w := &Writer{To: closed, Secrets: &set}
	if _, err := io.WriteString(w, "a hun"); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Write gave %v", err)
	}
	if err := w.Flush(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Flush gave %v", err)
	}
	if err := w.Flush(); err != nil {
		t.Errorf("with nothing held back, Flush gave %v", err)
	}
}
