package core

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"
	"strconv"
	"time"
)

// A logReader copies one container's log, each byte once, over as many requests as that takes.
//
// The end of a log response proves nothing, and the kubelet writes its own errors into a 200.
// So it asks for timestamps, which tell the container's lines from the kubelet's and mark the place
// to go on from, and it takes a log for whole only when a second reading brings nothing new.
type logReader struct {
	client    *Client
	request   request
	container string
	out       sink

	lastStamp string // of the last line copied
	sameStamp int    // how many lines in a row had it
}

// errRotated means that the last line copied is not in the log as it is served now.
var errRotated = errors.New("the node has rotated the log past what had been read")

// follow copies lines as they are written. When running has ended it makes no new request.
// It returns only errors of the output: finish makes up for anything else.
func (l *logReader) follow(ctx, running context.Context) error {
	retry := l.client.newRetrier("the log of " + l.container)
	for {
		if _, err := l.read(ctx, true); isKind(err, KindLimit) || isKind(err, KindLost) {
			return err
		}
		if retry.pause(running, nil) != nil {
			return nil //nolint:nilerr // the container has ended
		}
	}
}

// finish copies the rest of the log of a container that has ended.
func (l *logReader) finish(ctx context.Context) error {
	const maxRotated = 3 // a reading that is cut short looks the same
	retry := l.client.newRetrier("the log of " + l.container)
	var previous *string
	for rotated := 0; ; {
		copied := l.out.budget.used
		tail, err := l.read(ctx, false)
		switch {
		case err == nil && previous != nil && *previous == tail && copied == l.out.budget.used:
			_, err := l.out.Write([]byte(tail))
			return err
		case err == nil:
			previous = &tail
			continue
		case errors.Is(err, errRotated):
			if rotated++; rotated == maxRotated {
				return errorf(KindLimit, "%w", err).withHint("write bulk output to a file in the container")
			}
			err = nil
		}
		if err := retry.pause(ctx, err); err != nil {
			return err
		}
	}
}

// read makes one request and copies the new lines. It returns a last line that has no line end
// without copying it, because it may be cut, or have the kubelet's words at its end.
func (l *logReader) read(ctx context.Context, follow bool) (tail string, err error) {
	if !follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.client.timing.request)
		defer cancel()
	}
	r := l.request
	r.query = url.Values{"container": {l.container}, "timestamps": {"true"}, "follow": {strconv.FormatBool(follow)}}
	body, err := l.client.open(ctx, r)
	if err != nil {
		return "", err
	}
	defer body.Close()

	limited := &io.LimitedReader{R: body}
	lines := bufio.NewReader(limited)
	for skip := l.sameStamp; ; {
		limited.N = l.out.budget.limit // bounds a line
		line, err := lines.ReadBytes('\n')
		switch {
		case limited.N == 0:
			return "", errorf(KindLimit, "a line passed the limit of %d bytes", l.out.budget.limit)
		case err != nil && !errors.Is(err, io.EOF):
			return "", l.client.classify(ctx, err)
		}
		stamp, text, _ := bytes.Cut(line, []byte(" "))
		if _, parseErr := time.Parse(time.RFC3339Nano, string(stamp)); parseErr != nil && len(line) > 0 {
			return "", errorf(KindFailed, "the node says%s", detail(string(line)))
		}
		switch {
		case err != nil && skip > 0:
			return "", errRotated
		case err != nil:
			return string(text), nil
		case skip > 0:
			if string(stamp) == l.lastStamp {
				skip--
			}
			continue
		case string(stamp) != l.lastStamp:
			l.lastStamp, l.sameStamp = string(stamp), 0
		}
		l.sameStamp++
		if _, err := l.out.Write(text); err != nil {
			return "", err
		}
	}
}
