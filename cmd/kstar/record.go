package main

import (
	"context"
	"errors"
	"os"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/tools/record"
)

// A recording is --record. Its methods do nothing unless that was given.
type recording struct {
	path     string
	recorder *record.Recorder
	context  *string // the one that is recorded, once the script has called a cluster
}

// checkWritable finds out before a run whether its file can be written, as it may not be one that can be repeated.
func checkWritable(path string) error {
	onlyTrying := errors.New("nothing is to be written yet")
	err := files.WriteAtomically(context.Background(), path, func(*os.File) error { return onlyTrying })
	if errors.Is(err, onlyTrying) {
		return nil
	}
	return err
}

func (r *recording) begin(log *log) error {
	if r.path == "" {
		return nil
	}
	if err := checkWritable(r.path); err != nil {
		return err
	}
	r.recorder = record.New(log.Logger)
	return nil
}

// attach has the requests of a client recorded. The simulator is one cluster, so a second is refused.
func (r *recording) attach(config *rest.Config, contextName, namespace string) error {
	switch {
	case r.recorder == nil:
		return nil
	case r.context != nil:
		return fault.New(fault.Invalid, "a recording is of one cluster, and this one is of the context %q", *r.context).
			WithHint("leave out --record, or record a run for each context")
	}
	r.context = &contextName
	config.Wrap(r.recorder.Transport(namespace))
	return nil
}

func (r *recording) observe(ctx context.Context) context.Context {
	if r.recorder == nil {
		return ctx
	}
	return r.recorder.Observe(ctx)
}

func (r *recording) save() error {
	if r.recorder == nil {
		return nil
	}
	return r.recorder.Save(r.path)
}
