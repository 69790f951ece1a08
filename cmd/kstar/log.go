package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	logrusslog "github.com/sirupsen/logrus/hooks/slog"

	"github.com/kstar-run/kstar/internal/fault"
)

// A log is kstar's stderr.
type log struct {
	*slog.Logger
	json bool
}

func newLog(s *settings) *log {
	if s.logFormat.value == "json" {
		return &log{newLogger(os.Stderr, &logrus.JSONFormatter{DisableHTMLEscape: true}, s.verbose), true}
	}
	return &log{newLogger(os.Stderr, textFormatter{}, s.verbose), false}
}

func newLogger(w io.Writer, formatter logrus.Formatter, verbose bool) *slog.Logger {
	backend := logrus.New()
	backend.SetOutput(w)
	backend.SetFormatter(formatter)
	if verbose {
		backend.SetLevel(logrus.DebugLevel)
	}
	return slog.New(logrusslog.NewHandler(backend, nil))
}

// failure reports the error that ends the command.
func (l *log) failure(err error) {
	if !l.json {
		report(err)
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
	line := fmt.Appendf(nil, "%s %s: %s", entry.Time.Format(time.TimeOnly), entry.Level, strings.TrimSuffix(entry.Message, "\n"))
	for _, key := range slices.Sorted(maps.Keys(entry.Data)) {
		value := fmt.Sprint(entry.Data[key])
		if quoted := strconv.Quote(value); value == "" || strings.ContainsAny(quoted, ` \`) {
			value = quoted
		}
		line = fmt.Appendf(line, " %s=%s", key, value)
	}
	return append(line, '\n'), nil
}
