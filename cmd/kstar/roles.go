package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/tools/rights"
)

// A rolesFile is --rbac. Its methods do nothing unless that was given.
type rolesFile struct {
	path  string
	needs *rights.Needs
}

// name returns that of the roles, which is the file's.
func (f *rolesFile) name() string {
	return strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path))
}

// kubernetesRoles would be replaced by a ClusterRole of their name.
var kubernetesRoles = regexp.MustCompile(`^(cluster-admin|admin|edit|view|system:.*)$`)

func (f *rolesFile) begin() error {
	switch extension := filepath.Ext(f.path); {
	case f.path == "":
		return nil
	case extension != ".yaml" && extension != ".yml": // as in "--rbac deploy_test.star", which must not replace the test
		return usageError("--rbac takes the YAML file to write, and got %s", f.path).
			WithHint("write: kstar test --rbac deployer.yaml deploy_test.star")
	case strings.Trim(f.name(), ".") == "" || strings.Contains(f.name(), "%"):
		return usageError("--rbac: the roles get the name of the file, and %q cannot be that of a role", f.name())
	case kubernetesRoles.MatchString(f.name()):
		return usageError("--rbac: the roles get the name of the file, and %q is one of Kubernetes' own", f.name())
	}
	if earlier, _ := os.ReadFile(f.path); len(earlier) > 0 && !bytes.Contains(earlier, []byte(rights.Heading)) {
		return usageError("--rbac would replace %s, which kstar has not written", f.path).
			WithHint("name another file, or remove that one")
	}
	f.needs = &rights.Needs{}
	return checkWritable(f.path)
}

// save writes nothing after a test has failed, as its runbook may have ended before it needed all of its rights.
func (f *rolesFile) save(hasFailed bool) error {
	switch {
	case f.needs == nil:
		return nil
	case hasFailed:
		return fmt.Errorf("%s was not written, as only tests that pass show all that a runbook needs", f.path)
	case f.needs.Runs() == 0:
		return usageError("%s was not written, as no test has run a runbook", f.path).
			WithHint("the rights are those of the scripts that tests run with sim.run")
	}
	return files.WriteAtomically(context.Background(), f.path, func(file *os.File) error {
		_, err := file.Write(f.needs.Roles(f.name()))
		return err
	})
}
