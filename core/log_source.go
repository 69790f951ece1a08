package core

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A logSource is the log of one container.
//
// The end of a log response proves nothing, and the kubelet writes its own errors into a 200. So it is
// always read with timestamps, which tell the container's lines from the kubelet's, and from each other.
type logSource struct {
	client *Client
	place  place
}

// A stampedLine has its line end in text, unless it is the last of a response and lacks one.
type stampedLine struct {
	stamp time.Time
	text  string
}

// errDoubtful marks a reading that does not fit those before it, or is not the container's.
var errDoubtful = errors.New("the node's answer")

// scan makes one request, and calls each for every whole line until that fails. It returns a last line
// that has no line end, which may be cut or have the kubelet's words at its end, or else the zero line.
func (s logSource) scan(ctx context.Context, query url.Values, follow bool, each func(stampedLine) error) (stampedLine, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(s.client.timing.request, func() { cancel(errSilentLog) })
	defer silence.Stop()
	query.Set("container", s.place.container)
	query.Set("timestamps", "true")
	query.Set("follow", strconv.FormatBool(follow))
	body, err := s.client.open(ctx, request{resource: pods, namespace: s.place.namespace, name: s.place.pod, subresource: "log", query: query})
	if err != nil {
		return stampedLine{}, s.unlessSilent(ctx, err)
	}
	defer body.Close()

	limited := &io.LimitedReader{R: body}
	for lines := bufio.NewReader(limited); ; silence.Reset(s.client.timing.request) {
		limited.N = DefaultMaxOutput // bounds a line
		raw, err := lines.ReadString('\n')
		silence.Stop()
		switch {
		case limited.N == 0:
			return stampedLine{}, errorf(KindLimit, "a line passed the limit of %d bytes", DefaultMaxOutput)
		case err != nil && !errors.Is(err, io.EOF):
			return stampedLine{}, s.unlessSilent(ctx, s.client.classify(ctx, err))
		case err != nil && strings.Trim(raw, "0123456789-T:.Z+") == "": // nothing, or a timestamp that is cut
			return stampedLine{}, nil
		}
		prefix, text, _ := strings.Cut(raw, " ")
		stamp, parseErr := time.Parse(time.RFC3339Nano, prefix)
		switch {
		case parseErr != nil:
			return stampedLine{}, errorf(KindLost, "%w is no log%s", errDoubtful, detail(raw))
		case err != nil:
			return stampedLine{stamp, text}, nil
		}
		if err := each(stampedLine{stamp, text}); err != nil {
			return stampedLine{}, err
		}
	}
}

// errSilentLog ends a request. A log that is followed may be quiet or cut off, and only another request can tell.
var errSilentLog = errors.New("the node sent nothing")

func (s logSource) unlessSilent(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), errSilentLog) {
		return errorf(KindUnavailable, "%w for %s", errSilentLog, s.client.timing.request)
	}
	return err
}
