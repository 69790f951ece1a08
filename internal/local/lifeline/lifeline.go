// Package lifeline feeds a local program an input that it cannot take half of for all. If the input breaks off,
// or this process is killed, the program and its children are killed before they see its end.
package lifeline

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"

	"github.com/kstar-run/kstar/internal/local/pipe"
)

// A Feeder is the input of one program.
type Feeder struct {
	program        *exec.Cmd
	source         *pipe.Reader
	stdin, toStdin *os.File
	guard          *exec.Cmd // nil if there is none
	toGuard        io.WriteCloser

	copying sync.WaitGroup
	closing sync.Once
	err     error // of the source
}

// Attach makes source the input of a program that has not been started. The caller must call [Feeder.End].
func Attach(program *exec.Cmd, source io.Reader) (_ *Feeder, err error) {
	f := &Feeder{program: program, source: pipe.From(source)}
	f.stdin, f.toStdin, err = os.Pipe()
	if err != nil {
		return nil, err
	}
	program.Stdin = f.stdin
	f.startGuard()
	return f, nil
}

// IsGuarded reports whether the promise holds in full. If not, only the program itself is killed, and only
// while this process lives.
func (f *Feeder) IsGuarded() bool { return f.guard != nil }

// Start begins to feed the program, which must have been started.
func (f *Feeder) Start() {
	f.stdin.Close()
	f.source.Start()
	f.copying.Go(func() {
		watched := &watchedReader{Reader: f.source}
		_, _ = io.Copy(struct{ io.Writer }{f.toStdin}, watched) // a program need not read all of it
		f.err = watched.err
		f.closeInput(f.err == nil)
	})
}

// End stops the feeding once the program has ended, and returns the source's failure. Unless whole is set,
// whatever the program has left running is killed, if it has not had all of the input yet.
func (f *Feeder) End(whole bool) error {
	f.closeInput(whole)
	f.stdin.Close()
	f.source.End()
	f.copying.Wait()
	return f.err
}

func (f *Feeder) closeInput(whole bool) {
	f.closing.Do(func() {
		if f.guard != nil {
			if whole {
				_, _ = io.WriteString(f.toGuard, "\n") // it fails if the program has killed its own group
			}
			f.toGuard.Close()
			_ = f.guard.Wait() // it has killed itself too, if it was to
		} else if !whole && f.program.Process != nil {
			_ = f.program.Process.Kill() // it may have ended
		}
		f.toStdin.Close()
	})
}

type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != io.EOF {
		r.err = errors.Join(r.err, err)
	}
	return n, err
}
