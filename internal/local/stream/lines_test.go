package stream_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/stream"
)

func TestLinesComeInTheOrderOfTheirWritesHoweverLateTheyAreRead(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		started := make(chan stream.Ends)
		s := stream.Start(t.Context(), stream.Options{}, func(ctx context.Context, ends stream.Ends) error {
			started <- ends
			<-ctx.Done()
			return nil
		})
		ends := <-started
		outputs := map[string]io.Writer{"stdout": ends.Stdout, "stderr": ends.Stderr}
		var unread []stream.Line
		for step := range 60 {
			if len(unread) == 0 || random.IntN(2) == 0 {
				line := stream.Line{Output: []string{"stdout", "stderr"}[random.IntN(2)], Text: fmt.Sprint(step)}
				fmt.Fprintln(outputs[line.Output], line.Text)
				unread = append(unread, line)
				continue
			}
			if line, err := s.NextLine(t.Context()); line == nil || *line != unread[0] {
				t.Fatalf("seed %d: got %v and %v, want %v", seed, line, err, unread[0])
			}
			unread = slices.Delete(unread, 0, 1)
		}
		s.Close()
	}
}

func TestMaxLineLimitsALineAndNotTheOutput(t *testing.T) {
	const mebibyte = 1 << 20
	options := stream.Options{MaxLine: mebibyte, MaxOutput: 256 * mebibyte}
	s := stream.Start(t.Context(), options, func(_ context.Context, ends stream.Ends) error {
		_, err := io.WriteString(ends.Stdout, strings.Repeat(strings.Repeat("x", mebibyte)+"\n", 2))
		for err == nil {
			_, err = ends.Stdout.Write(make([]byte, 4096))
		}
		return err
	})
	defer s.Close()
	for range 2 {
		if line, err := s.NextLine(t.Context()); line == nil || len(line.Text) != mebibyte {
			t.Fatalf("a line of the full length did not come: %v", err)
		}
	}
	_, err := s.NextLine(t.Context())
	if !fault.Is(err, fault.Limit) || err.Error() != "a line is longer than 1 MiB" {
		t.Errorf("got %v", err)
	}
}
