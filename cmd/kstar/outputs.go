package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	logrusslog "github.com/sirupsen/logrus/hooks/slog"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/local/pipe"
)

// A log is kstar's stderr. One that is closed, or that no one reads, cannot keep a run from stopping.
type log struct {
	*slog.Logger
	json     bool
	stderr   io.Writer
	stopping chan struct{} // closed when the run is to stop
}

func newLog(s *settings) *log {
	l := &log{json: s.logFormat.value == "json", stopping: make(chan struct{})}
	l.stderr = newOutputs(l.stopping).to(os.Stderr)
	var formatter logrus.Formatter = textFormatter{}
	if l.json {
		formatter = &logrus.JSONFormatter{DisableHTMLEscape: true}
	}
	level := logrus.InfoLevel
	if s.verbose {
		level = logrus.DebugLevel
	} else if s.quiet {
		level = logrus.ErrorLevel
	}
	l.Logger = newLogger(l, formatter, level)
	return l
}

// Write never fails, as logrus would report that on stderr.
func (l *log) Write(p []byte) (int, error) {
	_, _ = l.stderr.Write(p)
	return len(p), nil
}

func newLogger(w io.Writer, formatter logrus.Formatter, level logrus.Level) *slog.Logger {
	backend := logrus.New()
	backend.SetOutput(w)
	backend.SetFormatter(formatter)
	backend.SetLevel(level)
	return slog.New(logrusslog.NewHandler(backend, nil))
}

// failure reports the error that ends the command.
func (l *log) failure(err error) {
	if !l.json {
		fmt.Fprint(l.stderr, fault.Report(err))
		return
	}
	var fields []slog.Attr
	for name, value := range map[string]string{"kind": fault.KindOf(err), "hint": fault.HintOf(err)} {
		if value != "" {
			fields = append(fields, slog.String(name, value))
		}
	}
	l.LogAttrs(context.Background(), slog.LevelError, err.Error(), fields...)
}

// textFormatter writes "15:04:05 warning: message key=value", which reads the same in a terminal
// and in a job's log.
type textFormatter struct{}

func (textFormatter) Format(entry *logrus.Entry) ([]byte, error) {
	line := fmt.Appendf(nil, "%s %s: %s", entry.Time.Format(time.TimeOnly), entry.Level, termtext.Line(entry.Message))
	for _, key := range slices.Sorted(maps.Keys(entry.Data)) {
		value := fmt.Sprint(entry.Data[key])
		if quoted := strconv.Quote(value); value == "" || strings.ContainsAny(quoted, ` \`) {
			value = quoted
		}
		line = fmt.Appendf(line, " %s=%s", termtext.Line(key), value)
	}
	return append(line, '\n'), nil
}

// outputs write one at a time, and give up on a file that no one reads once the command is to stop.
type outputs struct {
	mu     sync.Mutex
	writes pipe.Writes
	closed bool
}

func newOutputs(stopping <-chan struct{}) *outputs {
	return &outputs{writes: pipe.Writes{Stopping: stopping}}
}

func (o *outputs) to(file *os.File) io.Writer { return output{outputs: o, file: file} }

// areClosed reports whether err comes from writing to a reader that has gone, as head does. A connection to the
// cluster can fail with the same error.
func (o *outputs) areClosed(err error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.closed && errors.Is(err, syscall.EPIPE)
}

type output struct {
	*outputs
	file *os.File
}

func (o output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := o.writes.Write(o.file, p)
	o.closed = o.closed || errors.Is(err, syscall.EPIPE)
	return n, err
}
