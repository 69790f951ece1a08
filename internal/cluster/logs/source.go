package logs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/local/capture"
)

// A source is the log of one container.
//
// The end of a log response proves nothing, and the kubelet writes its own errors into a 200. So it is
// always read with timestamps, which tell the container's lines from the kubelet's, and from each other.
type source struct {
	client                    *api.Client
	namespace, pod, container string
}

func (s source) String() string { return s.pod + "/" + s.container }

// A Line is one line of a container's log. Package core documents its fields.
type Line struct {
	Namespace, Pod, Container string
	Time                      time.Time
	Text, End                 string
}

func (s source) lineOf(line stampedLine) Line {
	text, ended := strings.CutSuffix(line.text, "\n")
	if ended {
		text = strings.TrimSuffix(text, "\r")
	}
	return Line{
		Namespace: s.namespace, Pod: s.pod, Container: s.container, Time: line.stamp, Text: text, End: line.text[len(text):],
	}
}

// A stampedLine has its line end in text, unless it is the last of a response and lacks one. If it came
// without a timestamp, that is zero: it is then the kubelet's own words, or the end of a line that began earlier.
type stampedLine struct {
	stamp time.Time
	text  string
}

func (l stampedLine) isEnded() bool { return strings.HasSuffix(l.text, "\n") }

// mayBeCutStamp reports whether it is nothing but what may be the start of a timestamp.
func (l stampedLine) mayBeCutStamp() bool {
	return l.stamp.IsZero() && l.text != "" && strings.Trim(l.text, "0123456789-T:.Z+") == ""
}

// saysCannotFollow reports whether it ends in the words of a kubelet whose node has run out of inotify instances.
func (l stampedLine) saysCannotFollow() bool {
	return !l.isEnded() && strings.Contains(l.text, "failed to create fsnotify watcher")
}

// errInconsistent marks a reading that does not fit those before it, or is not the container's.
var errInconsistent = errors.New("the node's answer")

// errCutLog marks a request whose connection broke, so that another may well succeed.
var errCutLog = errors.New("the connection was cut")

// errCutStamp is such a cut, of an answer that ended in good order.
var errCutStamp = fmt.Errorf("%w within a timestamp", errCutLog)

// notALog is the error for a line that should have had a timestamp.
func notALog(line stampedLine) error {
	if line.mayBeCutStamp() {
		return fault.New(fault.Unavailable, "%w", errCutStamp)
	}
	return fault.New(fault.Lost, "%w is not a log%s", errInconsistent, termtext.Detail(line.text))
}

// scan makes one request, and calls each for every whole line until that fails. It returns a last line
// that has no line end, which may be cut or have the kubelet's words at its end, or else the zero line.
func (s source) scan(
	ctx context.Context, query url.Values, follow bool, each func(stampedLine) error,
) (stampedLine, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(s.client.Timing.Request, func() { cancel(errSilentLog) })
	defer silence.Stop()
	query.Set("container", s.container)
	query.Set("timestamps", "true")
	query.Set("follow", strconv.FormatBool(follow))
	body, err := s.client.Open(ctx, api.Request{
		Resource: kinds.Pods, Namespace: s.namespace, Name: s.pod, Subresource: "log", Query: query,
	})
	if err != nil {
		return stampedLine{}, s.broken(ctx, err)
	}
	defer body.Close()

	limited := &io.LimitedReader{R: body}
	for lines := bufio.NewReader(limited); ; silence.Reset(s.client.Timing.Request) {
		limited.N = capture.DefaultLimit // bounds a line
		raw, err := lines.ReadString('\n')
		silence.Stop()
		switch {
		case limited.N == 0:
			return stampedLine{}, fault.New(fault.Limit, "a line passed the limit of %d bytes", capture.DefaultLimit)
		case err != nil && !errors.Is(err, io.EOF):
			return stampedLine{}, s.broken(ctx, s.client.Classify(ctx, err))
		case err != nil:
			return parseLine(raw), nil
		}
		if err := each(parseLine(raw)); err != nil {
			return stampedLine{}, err
		}
	}
}

func parseLine(raw string) stampedLine {
	if prefix, text, found := strings.Cut(raw, " "); found && len(prefix) <= len(time.RFC3339Nano) {
		if stamp, err := time.Parse(time.RFC3339Nano, prefix); err == nil {
			return stampedLine{stamp: stamp, text: text}
		}
	}
	return stampedLine{text: raw}
}

// errSilentLog ends a request. A log that is followed may be quiet or cut off, and only another request can tell.
var errSilentLog = errors.New("the node sent nothing")

// broken returns the error for a request that has failed, marked as a cut or as silence if it was one.
func (s source) broken(ctx context.Context, err error) error {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case errors.Is(context.Cause(ctx), errSilentLog):
		s.client.DropIdleConnections()
		return fault.New(fault.Unavailable, "%w for %s", errSilentLog, s.client.Timing.Request)
	case fault.Is(err, fault.Unavailable) && !answered:
		return fault.Reword(errors.Join(err, errCutLog), fault.Unavailable, "%v", err).WithHint("%s", fault.HintOf(err))
	}
	return err
}
