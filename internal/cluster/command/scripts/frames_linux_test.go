package scripts

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

type lockedWriter struct {
	*sync.Mutex
	io.Writer
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	return w.Writer.Write(p)
}

// runFramed runs a script in dir, and lets only so many bytes through to the wrapper, or all if that is negative.
func runFramed(t *testing.T, shell, dir, text string, stdin io.Reader, passed int64) (stdout string, _ Report) {
	t.Helper()
	program, err := exec.LookPath(shell)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(program, filepath.Join(dir, "sh")); err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	run := Wrap(Command{Argv: script(text), Stdin: stdin, Stdout: &out, Stderr: io.Discard, Framed: true})
	cmd := exec.CommandContext(bounded.Context(t), filepath.Join(dir, "sh"), run.Argv[1:]...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
	var parsing sync.Mutex
	cmd.Stdin, cmd.Stdout, cmd.Stderr = run.Stdin, lockedWriter{&parsing, run.Stdout}, lockedWriter{&parsing, run.Stderr}
	if passed >= 0 {
		cmd.Stdin = io.LimitReader(run.Stdin, passed)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Minute // a child that is left would hold the outputs open
	cmd.Run()
	report, err := run.Close()
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), report
}

func forEachShell(t *testing.T, test func(t *testing.T, shell string)) {
	t.Parallel()
	for shell := range strings.SplitSeq(*shells, ",") {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			test(t, shell)
		})
	}
}

// inPieces yields data in reads of random lengths.
type inPieces struct {
	*rand.Rand
	data []byte
}

func (r *inPieces) Read(p []byte) (int, error) {
	if len(r.data) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:1+r.IntN(len(p))], r.data)
	r.data = r.data[n:]
	return n, nil
}

func TestFramedInputArrivesAsItWas(t *testing.T) {
	forEachShell(t, func(t *testing.T, shell string) {
		for seed := range uint64(8) {
			random := rand.New(rand.NewPCG(seed, 0))
			var data []byte
			for size := random.IntN(1 << (3 * seed)); len(data) < size; {
				data = append(data, []string{EndOfFrames, "12\n", "\x00", "\xff\x1e", "\\c"}[random.IntN(5)]...)
			}
			got, report := runFramed(t, shell, t.TempDir(), "cat; exit 3", &inPieces{random, data}, -1)
			if got != string(data) || !report.Complete || report.ExitCode != 3 || report.Unframed {
				t.Errorf("seed %d: got %d of %d bytes, and %+v", seed, len(got), len(data), report)
			}
		}
	})
}

// receivers commit once their input has ended, from ever further away.
var receivers = []string{
	`cat >/dev/null; touch committed`,
	`cat | cat | { cat >/dev/null; touch committed; }`,
	`trap '' TERM HUP; setsid sh -c 'cat | { cat >/dev/null; touch committed; }'; sleep 600`,
	`exec 7<&0; (sh -c 'cat >/dev/null; touch committed' <&7 &); sleep 600`,
}

func wantNothingCommitted(t *testing.T, dir, about string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(dir, "committed")); err == nil {
		t.Errorf("%s: it saw a clean end of its input", about)
	}
}

func TestAProgramNeverSeesTheEndOfInputThatIsCut(t *testing.T) {
	const data = "begin;\ncommit;\n"
	scriptLine := len(Escape(compact(unframeScript))) + 1
	forEachShell(t, func(t *testing.T, shell string) {
		for i := -2; i < len("16\n\n"+data+EndOfFrames); i++ {
			dir, receiver := t.TempDir(), receivers[(i+2)%len(receivers)]
			_, report := runFramed(t, shell, dir, receiver, strings.NewReader(data), int64(scriptLine+i))
			if wantNothingCommitted(t, dir, receiver); report.Complete && report.ExitCode == 0 {
				t.Errorf("%s, cut at %d: it is reported as a success", receiver, i)
			}
		}
		dir := t.TempDir()
		runFramed(t, shell, dir, receivers[1], strings.NewReader(data), -1)
		if _, err := os.Stat(filepath.Join(dir, "committed")); err != nil {
			t.Error("whole input is not committed either")
		}
	})
}

func TestAProgramNeverSeesTheEndOfASourceThatFails(t *testing.T) {
	forEachShell(t, func(t *testing.T, shell string) {
		for _, receiver := range receivers {
			dir := t.TempDir()
			source := io.MultiReader(bytes.NewReader(make([]byte, 3*maxFrame)), iotest.ErrReader(errors.New("broken")))
			if _, report := runFramed(t, shell, dir, receiver, source, -1); report.ExitCode != 137 {
				t.Errorf("%s: got %+v", receiver, report)
			}
			wantNothingCommitted(t, dir, receiver)
		}
	})
}

func TestAProgramThatWantsNoMoreInputKeepsWhatItHasStarted(t *testing.T) {
	forEachShell(t, func(t *testing.T, shell string) {
		endless, writer := io.Pipe()
		defer writer.Close()
		pid, report := runFramed(t, shell, t.TempDir(), "sleep 600 >/dev/null 2>&1 & printf $!", endless, -1)
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		if exec.Command("kill", pid).Run(); err != nil || bytes.Contains(stat, []byte(") Z ")) || !report.Complete {
			t.Errorf("got %+v, and the process is %q (%v)", report, stat, err)
		}
	})
}

func TestWithoutDdInputPassesUnframed(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "dd"), []byte("#!/bin/sh\nexit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if got, report := runFramed(t, "sh", dir, "cat", strings.NewReader("a\n"), -1); got != "a\n" || !report.Unframed {
		t.Errorf("got %q and %+v", got, report)
	}
}
