package files

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kstar-run/kstar/internal/fault"
)

// A Source is a file to read from its start, any number of times, unless it is a pipe. A second reader of a
// pipe would get nothing, or a part, and could not tell; so it is refused.
type Source struct {
	Path  string
	taken atomic.Bool
}

// inherited holds the pipes behind /dev/stdin and /dev/fd that have a reader. They belong to the process, and
// are spent under whichever name they are opened. A named pipe gets new data from each new writer.
var inherited struct {
	sync.Mutex
	taken []fs.FileInfo
}

func isPipe(info fs.FileInfo) bool { return info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 }

// MarkRead notes that one of the process's own inputs has been read by other means.
func MarkRead(file *os.File) {
	if info, err := file.Stat(); err == nil {
		takeInherited(info)
	}
}

// takeInherited returns nil if the pipe has been taken before, and otherwise the function that gives it back.
func takeInherited(info fs.FileInfo) (giveBack func()) {
	same := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
	inherited.Lock()
	defer inherited.Unlock()
	if slices.ContainsFunc(inherited.taken, same) {
		return nil
	}
	inherited.taken = append(inherited.taken, info)
	return func() {
		inherited.Lock()
		defer inherited.Unlock()
		inherited.taken = slices.DeleteFunc(inherited.taken, same)
	}
}

func (s *Source) take(info fs.FileInfo) (giveBack func()) {
	switch path := filepath.Clean(s.Path); {
	case !isPipe(info):
		return func() {}
	case strings.HasPrefix(path, "/dev/"), strings.HasPrefix(path, "/proc/"):
		return takeInherited(info)
	case s.taken.Swap(true):
		return nil
	}
	return func() { s.taken.Store(false) }
}

// Open gives up when ctx ends, as a named pipe may never get a writer.
func (s *Source) Open(ctx context.Context) (*Input, error) {
	if s.Path == Stdin {
		return openStdin()
	}
	info, err := os.Stat(s.Path)
	if err != nil {
		return nil, Error("read", s.Path, err)
	}
	if info.IsDir() {
		return nil, fault.New(fault.Failed, "cannot read %s: it is a directory", s.Path)
	}
	giveBack := s.take(info)
	if giveBack == nil {
		return nil, fault.New(fault.Invalid, "%s is a pipe, which can be read only once, and it has had a reader", s.Path).
			WithHint(readOnce)
	}
	file, err := open(ctx, s.Path, os.O_RDONLY)
	if err != nil {
		giveBack()
		return nil, openError(ctx, "read", "writer", s.Path, err)
	}
	return &Input{file: file, Size: info.Size(), giveBack: giveBack}, nil
}

// Stdin is the path that means the process's standard input. Whatever that is, it can be read only once.
const Stdin = "-"

func openStdin() (*Input, error) {
	info, err := os.Stdin.Stat()
	if err != nil {
		return nil, Error("read", "standard input", err)
	}
	giveBack := takeInherited(info)
	if giveBack == nil {
		return nil, fault.New(fault.Invalid, "standard input can be read only once, and it has had a reader").
			WithHint(readOnce)
	}
	return &Input{file: os.Stdin, giveBack: giveBack}, nil
}

const readOnce = "read it once with fs.read, and pass that text wherever it is needed"

// openError explains a failed open, which for a named pipe waits for its other end.
func openError(ctx context.Context, verb, otherEnd, path string, err error) error {
	if ctx.Err() != nil {
		return fault.New(fault.Timeout, "timed out waiting for a %s of %s: %w", otherEnd, path, err)
	}
	return Error(verb, path, err)
}

// An Input is an open [Source].
type Input struct {
	// Size is what the system states, which for a pipe or a file in /proc says nothing.
	Size int64

	file     *os.File
	touched  atomic.Bool
	giveBack func()
}

func (in *Input) Read(p []byte) (int, error) { return in.File().Read(p) }

// File returns the file, for a program to read by itself.
func (in *Input) File() *os.File {
	in.touched.Store(true)
	return in.file
}

// Close ends a Read that is blocked. A pipe that nothing has tried to read can be opened again, as for a retry.
// Standard input stays open, and a Read of it blocked.
func (in *Input) Close() {
	if (in.file == os.Stdin || in.file.Close() == nil) && !in.touched.Load() {
		in.giveBack()
	}
}

func open(ctx context.Context, path string, flag int) (*os.File, error) {
	opened, failed := make(chan *os.File), make(chan error, 1)
	go func() {
		file, err := os.OpenFile(path, flag, 0) //nolint:gosec // the caller's choice
		if err != nil {
			failed <- err
			return
		}
		select {
		case opened <- file:
		case <-ctx.Done():
			file.Close()
		}
	}()
	select {
	case file := <-opened:
		return file, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
