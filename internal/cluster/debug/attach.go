package debug

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/run/clock"
)

func (r *runner) attaches() bool { return r.options.Stdin != nil || r.options.Terminal != nil }

func (r *runner) attachStreams(output io.Writer) wire.Streams {
	return wire.Streams{Stdin: r.options.Stdin, Stdout: output, Stderr: output, Terminal: r.options.Terminal}
}

// checkAttach returns an error if the user may not attach. The container does not exist yet, so nothing else can come
// of asking.
func (r *runner) checkAttach(ctx context.Context) error {
	in := r.call.Container
	in.Name = "kstar.access-probe" // no container's name has a dot
	conn, err := r.client.Dial(ctx, in.StreamRequest("attach", r.attachStreams(nil)), wire.DialOptions{})
	if err == nil {
		conn.Close()
	} else if fault.Is(err, fault.Forbidden) {
		return err
	}
	return nil
}

// attachUntilEnd connects the container's input, and returns the state in which it ended.
// Without a terminal its output comes from the log, which unlike the connection has all of it.
func (r *runner) attachUntilEnd(ctx context.Context) (state status.Container, logErr error) {
	screen := &usedWriter{Writer: io.Discard}
	wait := r.followUntilEnd
	if r.options.Terminal != nil {
		r.client.Inform(ctx, "attaching to %s; if no prompt shows, press Enter", r)
		if err := r.log.CopyPresent(ctx); err != nil {
			return state, fault.Wrap(err, "%s may still be running: %w", r, err)
		}
		screen.Writer, wait = r.call.Stdout, r.awaitEnd
	}

	// The pod's status says how the container ended, and the connection only whether it had all of its input.
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	attached := make(chan error, 1)
	go func() {
		began, err := r.attach(waiting, screen)
		if began && err != nil {
			giveUp(err)
			attached <- err
			return
		}
		attached <- nil
		if clock.Sleep(waiting, r.client.Timing.Request/2) == nil {
			giveUp(cmp.Or(err, errors.New("it has not been seen to end, although nothing is attached to it")))
		}
	}()
	state, logErr = wait(waiting)
	if state.State != status.Terminated {
		giveUp(nil)
	}
	switch cut := <-attached; { // what is still on its way to the screen comes first
	case ctx.Err() != nil && state.State != status.Terminated:
		return state, logErr
	case cut != nil && !errors.Is(cut, context.Canceled):
		return status.Container{}, r.cutOff(cut)
	case state.State != status.Terminated && !errors.Is(context.Cause(waiting), context.Canceled):
		return state, r.cutOff(context.Cause(waiting))
	}
	r.logIsShown = screen.used && r.options.Terminal != nil
	return state, logErr
}

// attach reports whether the container may have had any of its input. A container that has ended refuses.
func (r *runner) attach(ctx context.Context, output io.Writer) (began bool, _ error) {
	streams := r.attachStreams(output)
	conn, err := r.client.Dial(ctx, r.call.Container.StreamRequest("attach", streams), wire.DialOptions{})
	if err != nil {
		return false, err
	}
	end, err := conn.Run(ctx, streams)
	if err == nil && end.Status != metav1.StatusSuccess {
		return false, errors.New(termtext.Excerpt(end.Message, 400))
	}
	return true, err
}

func (r *runner) cutOff(cause error) error {
	return fault.New(fault.Lost, "the outcome of %s is unknown, and it may still run: %w", r, cause)
}

// A usedWriter notes whether anything has been written.
type usedWriter struct {
	io.Writer
	used bool
}

func (w *usedWriter) Write(p []byte) (int, error) {
	w.used = true
	return w.Writer.Write(p)
}

// A screenLines gives the lines of a log the ends that a terminal in raw mode needs.
type screenLines struct{ io.Writer }

func (s screenLines) Write(p []byte) (int, error) {
	lines := bytes.ReplaceAll(p, []byte("\r\n"), []byte("\n"))
	if _, err := s.Writer.Write(bytes.ReplaceAll(lines, []byte("\n"), []byte("\r\n"))); err != nil {
		return 0, err
	}
	return len(p), nil
}
