package scripts

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestLiveOutputArrivesWholeWhileTheOtherStreamIsBusy(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\036", "\036T", "\036TOKEN", "TOKE", "x", markOf("beat")})
	rapid.Check(t, func(t *rapid.T) {
		messages := rapid.SliceOf(pieces).Draw(t, "messages")
		if strings.Count(strings.ReplaceAll(strings.Join(messages, ""), markOf("beat"), ""), "TOKENTOKE") > 0 {
			t.Skip("a program does not know so much of the token")
		}
		rapid.SyncTest(t, func(t *rapid.T) {
			var got, want strings.Builder
			run := wrap(Command{Stdout: &got, Stderr: io.Discard, Live: true}, testToken)
			deliver(t, run.Stdout, markOf("start"), nil)
			for _, message := range messages {
				deliver(t, run.Stdout, message, nil)
				for range 3 {
					time.Sleep(holdTime * 2 / 5)
					deliver(t, run.Stderr, "noise", nil)
				}
				if message != markOf("beat") {
					want.WriteString(message)
				}
				if got.String() != want.String() {
					t.Fatalf("got %q, want %q", &got, &want)
				}
			}
			if _, err := run.Close(); err != nil || got.String() != want.String() {
				t.Fatalf("at the end got %q and %v, want %q", &got, err, &want)
			}
		})
	})
}

func TestAMarkThatIsSplitByAStallNeverPassesForOutput(t *testing.T) {
	end := markOf("end")
	for split := 1; split < len(end); split++ {
		synctest.Test(t, func(t *testing.T) {
			var got strings.Builder
			run := wrap(Command{Stdout: &got, Stderr: io.Discard, Live: true}, testToken)
			io.WriteString(run.Stderr, markOf("start")+end+markOf("exit 0"))
			io.WriteString(run.Stdout, markOf("start")+"out"+end[:split])
			time.Sleep(time.Minute)
			io.WriteString(run.Stdout, end[split:])
			report, err := run.Close()
			isExact := report.Complete && got.String() == "out"
			if !isExact && (report.Complete || !errors.Is(err, errMarkReleased)) {
				t.Errorf("split at %d: got %q, %+v and %v", split, &got, report, err)
			}
		})
	}
}
