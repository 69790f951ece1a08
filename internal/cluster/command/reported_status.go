package command

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"

	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// A reportedStatus is the status with which the server has ended an exec. Only the container runtime's is proof.
type reportedStatus struct {
	code      int // status.UnknownCode if it gives none
	message   string
	relayed   bool // it shows that the container runtime did not write it
	onWindows bool
	mayBeNone bool // it has come through client-go, which reports a missing status as Success
}

func (s reportedStatus) String() string {
	switch {
	case s.code == 0 && s.mayBeNone:
		return "Success or nothing"
	case s.code == 0:
		return "Success"
	case s.code != status.UnknownCode:
		return "exit code " + strconv.Itoa(s.code)
	}
	return strconv.Quote(termtext.Excerpt(s.message, 400))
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

// lacksShell reports whether one of kstar's scripts, which has written preamble and no mark, found no sh to run in.
// Windows has many words for that, in many languages. But a status of the runtime's own follows all output.
func (s reportedStatus) lacksShell(preamble string) bool {
	return s.notExecutable("sh", preamble) != 0 || s.failedToCreateProcess() || s.onWindows && s.code != 0 && !s.relayed
}

// failedToCreateProcess looks for the name by which hcsshim, the runtime of Windows, calls that step.
func (s reportedStatus) failedToCreateProcess() bool {
	return s.code == status.UnknownCode && strings.Contains(s.message, "::System::CreateProcess")
}

// notExecutable returns a shell's code if the runtime says that it could not execute program, and otherwise 0.
// containerd says so in the status. CRI-O passes on the OCI runtime's own exit code and stderr.
func (s reportedStatus) notExecutable(program, stderr string) int {
	switch {
	case s.code == status.UnknownCode && strings.Contains(s.message, "OCI runtime exec failed"):
		return codeFor(s.message, program)
	case s.failedToCreateProcess() && strings.Contains(s.message, "The system cannot find the"):
		return exitNotFound
	case s.code != 1 && s.code != 128 && s.code != 255: // as crun, gVisor and runc fail
		return 0
	}
	code := 0
	for line := range strings.Lines(strings.TrimSpace(stderr)) { // some say it twice, once as a line of their log
		code = codeFor(line, program)
		if code == 0 {
			break
		}
	}
	return code
}

// codeFor looks for the words in which an OCI runtime says that it cannot execute program.
func codeFor(complaint, program string) int {
	for _, words := range []string{
		fmt.Sprintf("exec: %q: ", program),                   // runc
		fmt.Sprintf("error finding executable %q ", program), // gVisor
		"failed to load " + program + ": ",                   // gVisor, for a path
		"executable file `" + program + "` not found",        // crun
		"the path `" + program + "` ",                        // crun, for what cannot be executed
	} {
		logged := strconv.Quote(words) // as it stands within the message of a log line
		for _, form := range []string{words, logged[1 : len(logged)-1]} {
			before, reason, found := strings.Cut(complaint, form)
			switch {
			case !found, strings.HasPrefix(words, "exec: ") && !strings.Contains(before, "exec failed"):
				// Any Go program has runc's words for a program that it cannot start itself.
			case existsButCannotRun.MatchString(reason):
				return exitNotExecutable
			default:
				return exitNotFound
			}
		}
	}
	return 0
}

var existsButCannotRun = regexp.MustCompile(`permission denied|is a directory|not executable|not a regular file`)
