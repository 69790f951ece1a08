package command

import (
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"

	"github.com/kstar-run/kstar/internal/cluster/status"
	"github.com/kstar-run/kstar/internal/termtext"
)

// A claim is the status with which the server has ended an exec.
type claim struct {
	code    int // status.UnknownCode if it gives none
	message string
	relayed bool // it shows that the container runtime did not write it
}

func (c claim) String() string {
	switch {
	case c.code == 0:
		return "Success"
	case c.code != status.UnknownCode:
		return "exit code " + strconv.Itoa(c.code)
	}
	return strconv.Quote(termtext.Excerpt(c.message, 400))
}

func exitCodeIn(end *metav1.Status) int {
	if end.Status == metav1.StatusSuccess {
		return 0
	}
	if end.Reason == remotecommand.NonZeroExitCodeReason && end.Details != nil {
		for _, cause := range end.Details.Causes {
			code, err := strconv.Atoi(cause.Message)
			if cause.Type == remotecommand.ExitCodeCauseType && err == nil && code != 0 {
				return code
			}
		}
	}
	return status.UnknownCode
}

const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

// notExecutable returns a shell's code if the runtime says that it could not execute program, and
// otherwise 0. containerd says so in the status; CRI-O gives code 1 or 255, and says so on stderr.
func (c claim) notExecutable(program, stderr string) int {
	var complaint string
	switch isOneLine := strings.Count(strings.TrimSpace(stderr), "\n") == 0; {
	case c.code == status.UnknownCode && strings.Contains(c.message, "OCI runtime exec failed"):
		complaint = c.message
	case c.code == 255 && isOneLine && strings.Contains(stderr, "exec failed: "):
		complaint = stderr
	case c.code == 1 && isOneLine && strings.Contains(stderr, "executable file `"+program+"` not found"):
		return exitNotFound
	}
	_, reason, found := strings.Cut(complaint, fmt.Sprintf("exec: %q: ", program))
	switch {
	case !found:
		return 0
	case strings.Contains(reason, "permission denied"), strings.Contains(reason, "is a directory"):
		return exitNotExecutable
	}
	return exitNotFound
}
