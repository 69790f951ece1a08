package sim

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/sim/recording"
	"github.com/kstar-run/kstar/internal/sim/shell"
)

// exitUnrecorded is the code of a command that a recording has no answer for.
const exitUnrecorded = 125

// A replay is the commands of the recordings that have been loaded. The cluster's lock guards it.
type replay struct {
	commands []*recordedCommand
	secrets  []*secret.Set // of the runs that have made a request, for masking an input as it was when recorded
	failure  error         // the first command that had no answer
}

type recordedCommand struct {
	recording.Command
	namespace, salt string
	used            bool
}

// A replayQuery is a command as a replay looks for it.
type replayQuery struct {
	pod                      key
	container                string
	argv                     []string
	debug                    bool
	transfer, path, workdir  string
	env                      map[string]string
	willBeCut, envIsNotKnown bool
}

func describe(argv []string, transfer, path string) string {
	if transfer != "" {
		return "the " + transfer + " of " + path
	}
	return Command{Argv: argv}.Text()
}

// noteSecrets learns the secrets of the runs whose requests pass.
func (c *Cluster) noteSecrets(next http.RoundTripper) http.RoundTripper {
	return secretNoter{next: next, cluster: c}
}

type secretNoter struct {
	next    http.RoundTripper
	cluster *Cluster
}

func (n secretNoter) WrappedRoundTripper() http.RoundTripper { return n.next }

func (n secretNoter) RoundTrip(req *http.Request) (*http.Response, error) {
	c, set := n.cluster, run.From(req.Context()).Secrets
	c.mu.Lock()
	if set != nil && len(c.replay.commands) > 0 && !slices.Contains(c.replay.secrets, set) {
		c.replay.secrets = append(c.replay.secrets, set)
	}
	c.mu.Unlock()
	return n.next.RoundTrip(req)
}

// hasDigest reports whether an input is the one that was recorded.
func (r *replay) hasDigest(of *recordedCommand, digest, input string) bool {
	for _, set := range r.secrets {
		input = set.Hide(input)
	}
	return digest == recording.Any || digest == recording.Digest(of.salt, input)
}

// sameWord takes a masked secret for any text, as the word may have held one that is not a secret in this run.
func sameWord(recorded, asked string) bool {
	if !strings.Contains(recorded, secret.Placeholder) {
		return recorded == asked
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(recorded), secret.Placeholder, ".+")
	matches, _ := regexp.MatchString("(?s)^"+pattern+"$", asked) // a word that is too long for that matches nothing
	return matches
}

// answersTo returns the recorded runs of a command, in order. It returns none, and no error, for a command that is
// to be simulated. The caller holds the lock.
func (c *Cluster) answersTo(q replayQuery) (answers []*recordedCommand, _ error) {
	isItself := c.origins[q.pod] == recorded // and no pod that has been made since
	for _, r := range c.replay.commands {
		if r.namespace == q.pod.namespace && (r.Pod == q.pod.name || !isItself) && anyOr(r.Container, q.container) &&
			r.isSameLine(q) && (q.envIsNotKnown || c.replay.hasDigest(r, r.Env, recording.EnvText(q.env))) {
			answers = append(answers, r)
		}
	}
	if len(answers) > 0 || c.originOf(q.pod) != recorded {
		return answers, nil
	}
	if c.definesProgramOf(q.pod, q.argv) {
		return nil, nil
	}
	return nil, c.unrecorded(q, "")
}

func (r *recordedCommand) isSameLine(q replayQuery) bool {
	return r.Debug == q.debug && r.Transfer == q.transfer && sameWord(path.Clean(r.Path), path.Clean(q.path)) &&
		path.Clean(r.Workdir) == path.Clean(q.workdir) && slices.EqualFunc(r.Argv, q.argv, sameWord)
}

// unrecorded notes that a command has no answer, and names the nearest one. The caller holds the lock.
func (c *Cluster) unrecorded(q replayQuery, detail string) error {
	const compared = 300 // bytes, as the distance takes quadratic time
	asked := describe(q.argv, q.transfer, q.path)
	for _, set := range c.replay.secrets {
		asked = set.HideInCommand(asked)
	}
	nearest, least := "it has no commands", math.MaxInt
	for _, r := range c.replay.commands {
		text := describe(r.Argv, r.Transfer, r.Path)
		distance := 2 * levenshtein.ComputeDistance(asked[:min(len(asked), compared)], text[:min(len(text), compared)])
		if r.Pod != q.pod.name {
			distance++
		}
		if distance < least {
			nearest, least = fmt.Sprintf("the nearest is %.200q in %s", text, path.Join(r.Pod, r.Container)), distance
		}
	}
	if least == 0 && detail == "" {
		detail = " with this container, env and workdir"
	}
	err := fmt.Errorf("the recording has no run of %.200q in %s%s; %s", asked, q.pod.name, detail, nearest)
	if c.replay.failure == nil {
		c.replay.failure = err
	}
	c.markUnsound(err.Error())
	return err
}

// Unrecorded returns the error for the first command that a recording had no answer for, or nil.
func (c *Cluster) Unrecorded() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replay.failure
}

// failureToExecute returns the runtime's error if a command's next answer is that. The caller holds the lock.
func (c *Cluster) failureToExecute(q replayQuery) error {
	const exitNotExecutable = 126
	answers, _ := c.answersTo(q) // the replay reports that
	if len(answers) == 0 || next(answers).End != recording.EndNoProgram {
		return nil
	}
	answer := next(answers)
	answer.used = true
	if answer.ExitCode == exitNotExecutable {
		return fmt.Errorf("exec: %q: permission denied", q.argv[0])
	}
	return fmt.Errorf("exec: %q: executable file not found in $PATH", q.argv[0])
}

// next returns the first answer that has not been given, or else the last.
func next(answers []*recordedCommand) *recordedCommand {
	i := slices.IndexFunc(answers, func(r *recordedCommand) bool { return !r.used })
	return answers[(i+len(answers))%len(answers)]
}

// replayOf returns what answers a command in the place of a program, or nil. cut breaks the command's connection.
// The caller holds the lock.
func (c *Cluster) replayOf(q replayQuery, cut func()) shell.Func {
	answers, err := c.answersTo(q)
	if answers == nil && err == nil {
		return nil
	}
	return func(ctx context.Context, in shell.Invocation) int {
		var answer *recordedCommand
		if err == nil {
			answer, err = c.choose(q, answers, in.Stdin)
		}
		if ctx.Err() != nil || err != nil {
			fmt.Fprintln(in.Stderr, err)
			return exitUnrecorded
		}
		if silence := answer.Silence.Duration; silence > 0 && in.Sleep(silence) != nil {
			return exitKilled
		}
		_, _ = io.WriteString(in.Stdout, string(answer.Stdout)) // a program does not notice that it has no reader
		_, _ = io.WriteString(in.Stderr, string(answer.Stderr))
		if answer.Converses && answer.Stdin != recording.Any {
			if _, err := c.matchStdin(q, []*recordedCommand{answer}, in.Stdin); err != nil {
				fmt.Fprintln(in.Stderr, err)
				return exitUnrecorded
			}
		}
		duration := answer.Duration.Duration - answer.Silence.Duration
		if answer.End == recording.EndNever {
			duration = 100 * 365 * 24 * time.Hour
		}
		if in.Sleep(duration) == nil && answer.End == recording.EndLost {
			cut()
		}
		return answer.ExitCode
	}
}

// choose returns the next answer for the input. A command that is to be cut uses none up, so that a second attempt
// gets what the first would have.
func (c *Cluster) choose(q replayQuery, answers []*recordedCommand, stdin io.Reader) (_ *recordedCommand, err error) {
	c.mu.Lock()
	converses := next(answers).Converses
	c.mu.Unlock()
	if !converses {
		answers, err = c.matchStdin(q, answers, stdin)
		if err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := next(answers)
	answer.used = answer.used || !q.willBeCut
	if answer.End == recording.EndTooLarge {
		return nil, c.unrecorded(q, " with all of its output, which was too large")
	}
	return answer, nil
}

// matchStdin reads stdin to its end, and returns the answers that were recorded for that input.
func (c *Cluster) matchStdin(q replayQuery, answers []*recordedCommand, stdin io.Reader) ([]*recordedCommand, error) {
	input, err := io.ReadAll(io.LimitReader(stdin, recording.MaxDigested))
	if err == nil {
		_, err = io.Copy(io.Discard, stdin)
	}
	if err != nil { // it has been killed
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	answers = slices.DeleteFunc(slices.Clone(answers), func(r *recordedCommand) bool {
		return !c.replay.hasDigest(r, r.Stdin, string(input))
	})
	if len(answers) == 0 {
		return nil, c.unrecorded(q, " with this stdin")
	}
	return answers, nil
}
