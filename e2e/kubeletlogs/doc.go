// Package kubeletlogs tests kstar's reading of logs against the kubelet's own reader of log files.
// It is a module of its own, so that kstar does not depend on that reader, nor on the gRPC that it needs.
package kubeletlogs
