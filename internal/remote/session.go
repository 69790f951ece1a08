package remote

import (
	_ "embed"
	"math"
	"strconv"
	"time"
)

const sessionName, closeName = "kstar-session", "kstar-close"

var (
	//go:embed session.sh
	sessionScript string
	//go:embed close.sh
	closeScript string
)

// SessionArgv returns the command of a debug container that only waits, for ttl at most.
// The name tells it from all others in its pod.
func SessionArgv(name string, ttl time.Duration) []string {
	return []string{"sh", "-c", compact(sessionScript), sessionName, name + "=", strconv.Itoa(int(math.Ceil(ttl.Seconds())))}
}

// CloseArgv returns the command that ends that container from inside. Its code is 0 if it did.
func CloseArgv(name string) []string {
	return []string{"sh", "-c", compact(closeScript), closeName, name}
}

// IsSession reports whether argv is one from [SessionArgv].
func IsSession(argv []string) bool { return len(argv) > 3 && argv[0] == "sh" && argv[3] == sessionName }

// IsClose reports whether argv is one from [CloseArgv].
func IsClose(argv []string) bool { return len(argv) > 3 && argv[0] == "sh" && argv[3] == closeName }
