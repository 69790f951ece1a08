// Package kubectl tests the package remotecommand beneath kubectl's own exec and cp, on a real cluster.
// It is a module of its own, so that kstar does not depend on kubectl.
package kubectl
