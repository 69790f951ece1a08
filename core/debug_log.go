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
// So it asks for timestamps, which tell the container's lines from the kubelet's and one file of
// the log from the next, and it takes a log for whole only when a second reading brings nothing new.
type logReader struct {
	client    *Client
	request   request
	container string
	out       sink

	firstStamp string // of the first line
	copied     int    // lines
}

// errDoubtful marks a reading that does not fit those before it, or is not the container's.
var errDoubtful = errors.New("the node's answer")

// follow copies lines as they are written, until ctx ends.
// It returns only errors of the output: finish makes up for anything else.
func (l *logReader) follow(ctx context.Context) error {
	retry := l.client.newRetrier("the log of " + l.container)
	for {
		if _, err := l.read(ctx, true); !errors.Is(err, errDoubtful) && (isKind(err, KindLimit) || isKind(err, KindLost)) {
			return err
		}
		if retry.pause(ctx, nil) != nil {
			return nil //nolint:nilerr // the container has ended
		}
	}
}

// finish copies the rest of the log of a container that has ended.
func (l *logReader) finish(ctx context.Context) error {
	const maxDoubtful = 3 // a reading that is cut short can look rotated, or like the kubelet's words
	retry := l.client.newRetrier("the log of " + l.container)
	var previous *string
	for doubtful := 0; ; {
		copied := l.copied
		tail, err := l.read(ctx, false)
		switch {
		case err == nil && previous != nil && *previous == tail && copied == l.copied:
			_, err := l.out.Write([]byte(tail))
			return err
		case err == nil:
			previous = &tail
			continue
		case errors.Is(err, errDoubtful):
			if doubtful++; doubtful == maxDoubtful {
				return err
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
	for number := 0; ; number++ {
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
			return "", errorf(KindLost, "%w is no log%s", errDoubtful, detail(string(line)))
		}
		if l.copied == 0 {
			l.firstStamp = string(stamp)
		}
		switch {
		case number == 0 && string(stamp) != l.firstStamp, err != nil && number < l.copied:
			// Even a stream that was open all along can miss lines when the file changes under it.
			return "", errorf(KindLimit, "%w shows that the log was rotated", errDoubtful).
				withHint("for bulk output, start the container with wait=False and use pod.exec in it")
		case err != nil:
			return string(text), nil
		case number == l.copied:
			l.copied++
			if _, err := l.out.Write(text); err != nil {
				return "", err
			}
		}
	}
}
