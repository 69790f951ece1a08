package scripts

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const testToken = "TOKENTOKENTOKEN"

func markOf(text string) string { return "\036" + testToken + text + "\036" }

// deliver writes text to w in pieces whose sizes go round the given ones.
func deliver(t rapid.TB, w io.Writer, text string, sizes []byte) {
	for i := 0; text != ""; i++ {
		size := len(text)
		if len(sizes) > 0 {
			size = min(size, 1+int(sizes[i%len(sizes)]))
		}
		frame := []byte(text[:size])
		if _, err := w.Write(frame); err != nil {
			t.Fatal(err)
		}
		clear(frame) // the transport reuses its buffer
		text = text[size:]
	}
}

// checkFraming sends a program's output, with a heartbeat inside it, less its last cut bytes.
func checkFraming(t rapid.TB, output string, beatAt, cut uint, sizes []byte) {
	if strings.Contains(output, testToken) {
		t.Skip("a program does not know the token")
	}
	at := int(beatAt % uint(len(output)+1))
	wire := "shell noise" + markOf("start") + output[:at] + markOf("beat") + output[at:] +
		markOf("end") + markOf("exit 42")
	cut %= uint(len(wire))

	var stdout, stderr bytes.Buffer
	run := wrap(Command{Stdout: &stdout, Stderr: &stderr}, testToken)
	deliver(t, run.Stdout, markOf("start")+output+markOf("end"), sizes)
	deliver(t, run.Stderr, wire[:len(wire)-int(cut)], sizes)
	report, err := run.Close()

	if err != nil || stdout.String() != output {
		t.Fatalf("got stdout %q and %v, want %q", &stdout, err, output)
	}
	if cut == 0 && (!report.Complete || report.ExitCode != 42 || stderr.String() != output) {
		t.Fatalf("got %+v and stderr %q, want code 42 and %q", report, &stderr, output)
	}
	if cut > 0 && (report.Complete || !strings.HasPrefix(output, strings.TrimSuffix(stderr.String(), "\036"))) {
		t.Fatalf("with %d bytes cut, got %+v and stderr %q, want an incomplete start of %q", cut, report, &stderr, output)
	}
}

func TestMarksAreInvisibleHoweverFramesSplitThem(t *testing.T) {
	nearMisses := rapid.SampledFrom([]string{
		"\036", "\036TOKEN", "\036TOKENTOKENTOKE", "end\036", "exit 0", "\n", "\x00", "x",
	})
	rapid.Check(t, func(t *rapid.T) {
		checkFraming(t,
			strings.Join(rapid.SliceOf(nearMisses).Draw(t, "output"), ""),
			rapid.Uint().Draw(t, "beatAt"),
			rapid.OneOf(rapid.Just[uint](0), rapid.Uint()).Draw(t, "cut"),
			rapid.SliceOf(rapid.Byte()).Draw(t, "sizes"))
	})
}

func FuzzFraming(f *testing.F) {
	f.Add("plain\n", uint(3), uint(0), []byte{0})
	f.Add("\036\036TOKENTOKENTOKE\036", uint(2), uint(0), []byte{4, 0, 17})
	f.Add("", uint(0), uint(9), []byte{})
	f.Fuzz(func(t *testing.T, output string, beatAt, cut uint, sizes []byte) {
		checkFraming(t, output, beatAt, cut, sizes)
	})
}

// FuzzAnyBytes covers what no wrapper sends: the result must not depend on the frames.
func FuzzAnyBytes(f *testing.F) {
	f.Add(markOf("start")+"\036"+testToken+strings.Repeat("long", 9)+markOf("exit 999")+markOf(""), []byte{0})
	f.Fuzz(func(t *testing.T, wire string, sizes []byte) {
		var results []string
		var reports []Report
		for _, sizes := range [][]byte{nil, sizes} {
			var out bytes.Buffer
			run := wrap(Command{Stdout: io.Discard, Stderr: &out}, testToken)
			deliver(t, run.Stderr, wire, sizes)
			report, _ := run.Close()
			results, reports = append(results, out.String()), append(reports, report)
		}
		if len(slices.Compact(results)) != 1 || reports[0] != reports[1] || reports[0].Complete {
			t.Fatalf("got %q and %+v", results, reports)
		}
	})
}

func BenchmarkOutput(b *testing.B) {
	run := Wrap(Command{Stdout: io.Discard})
	run.stdout.started = true
	frame := bytes.Repeat([]byte("0123456789abcde\n"), 2048)
	b.SetBytes(int64(len(frame)))
	for b.Loop() {
		run.Stdout.Write(frame)
	}
}
