package scripts

import (
	_ "embed"
	"math"
	"strconv"
	"time"
)

var (
	//go:embed session.sh
	sessionScript string
	//go:embed close.sh
	closeScript string
)

// SessionArgv returns the command of a debug container that only waits, for ttl at most.
// The name tells it from all others in its pod.
func SessionArgv(name string, ttl time.Duration) []string {
	return argvOf(SessionName, sessionScript, name+"=", strconv.Itoa(int(math.Ceil(ttl.Seconds()))))
}

// CloseArgv returns the command that ends that container from inside. Its code is 0 if it did.
func CloseArgv(name string) []string { return argvOf(CloseName, closeScript, name) }
