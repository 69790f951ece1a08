// Package e2e tests kstar through the real protocols.
//
// Without build tags its tests run on the simulator. With the tag e2e, which the script run sets,
// the same tests run on a real cluster, and are joined by those that need one.
package e2e
