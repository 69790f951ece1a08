package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/local/files"
)

// allowNamespaces is --allow-namespace.
func (s *settings) allowNamespaces(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		if len(validation.IsDNS1123Label(name)) > 0 { // an unset variable must not lift the guard
			return fmt.Errorf("%q is not the name of a namespace", name)
		}
		s.namespaces = append(s.namespaces, name)
	}
	return nil
}

// allowContexts is --allow-context.
func (s *settings) allowContexts(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		if name == "" { // an unset variable must not lift the guard
			return errors.New("the name of a context is empty")
		}
		s.contexts = append(s.contexts, name)
	}
	return nil
}

// permitContext refuses a context before there is a client for it, so that no request and no credential plugin runs.
func (s *settings) permitContext(name string) error {
	if len(s.contexts) == 0 || slices.Contains(s.contexts, name) {
		return nil
	}
	policy := &effect.Policy{Context: name, Audit: (*effect.Audit)(s.audit.log), Invocation: rand.Text()}
	return policy.RefuseContext(s.contexts)
}

// An auditLog is --audit.
type auditLog struct {
	path string
	file *os.File
	log  *core.Audit
}

// open does nothing unless the flag was given. A line is on the disk before its action begins.
func (a *auditLog) open() (err error) {
	if a.path == "" {
		return nil
	}
	//nolint:gosec // the user's choice
	a.file, err = os.OpenFile(a.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_SYNC, 0o600)
	if err != nil {
		return files.Error("open the audit log", a.path, err)
	}
	a.log = core.NewAudit(a.file)
	if endsMidLine(a.path) { // as after a full disk, which must not spoil our first line too
		_, err = a.file.WriteString("\n")
	}
	return files.Error("write the audit log", a.path, err)
}

func endsMidLine(path string) bool {
	info, err := os.Stat(path) //nolint:gosec // the user's choice
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path) //nolint:gosec // the user's choice
	if err != nil {
		return false
	}
	defer file.Close()
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}

// close reports whether the log is whole.
func (a *auditLog) close() error {
	if a.log == nil {
		return nil
	}
	return files.Error("write the audit log", a.path, cmp.Or(a.log.Err(), a.file.Close()))
}
