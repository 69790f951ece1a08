//go:build !unix

package lifeline

// startGuard does nothing, as there are no process groups to kill.
func (*Feeder) startGuard() {}
