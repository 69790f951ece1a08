package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// These checks hold that a command cannot tell kstar's scripts from a plain exec. The differences that remain are
// those of "The wrapper" in docs/guarantees.md:
//
//   - It has kstar's shells as its parents, and pipes of theirs as its streams.
//   - With a workdir it has PWD, as after a shell's cd.
//   - Without env, tr or /proc in the container, or with = in its name, it has the variables that sh leaves it.
//   - After a hang-up, the wrapper stays for as long as the command runs, unless that was a stream's.

var invisibleSeeds = flag.Uint64("invisible-seeds", testkit.Seeds[uint64](1, 2), "how many random containers the wrapper is tried in")

// A shellContainer is that of the pod bb.
type shellContainer struct {
	cluster *testkit.Cluster
	config  *rest.Config
}

// checkInvisibility runs all checks in containers that start makes, with those NAME=VALUE pairs as their variables.
func checkInvisibility(t *testing.T, start func(t *testing.T, env []string) shellContainer) {
	t.Parallel()
	for seed := range *invisibleSeeds {
		t.Run(fmt.Sprint("surroundings/", seed), func(t *testing.T) {
			t.Parallel()
			random := mathrand.New(mathrand.NewPCG(seed, 0))
			in := start(t, randomVariables(random, seed))
			checkSurroundings(t, connect(t, in.cluster, in.config), "", random)
		})
	}
	t.Run("bytes", func(t *testing.T) {
		t.Parallel()
		in := start(t, nil)
		checkBytes(t, connect(t, in.cluster, in.config))
	})
	t.Run("endings", func(t *testing.T) {
		t.Parallel()
		label := "CONTAINER=" + rand.Text()
		checkEndings(t, start(t, []string{label}), label)
	})
}

// awkwardNames are dropped or changed by some shell, or are used by kstar's scripts.
var awkwardNames = strings.Fields(`discovery.type log-level -u .hidden _ IFS PWD OLDPWD SHLVL PPID PS1 PS2 PS4 RANDOM
	LINENO OPTERR UID BASH BASH_VERSION HOSTTYPE CDPATH k_it k_name kstar_token kstar_n kstar_line kstar_1 PLAIN`)

func awkwardText(random *mathrand.Rand) (text string) {
	pieces := []string{"a", " ", "\n", "\t", "'", `"`, `\`, `\n`, "$HOME", "`id`", "*", "=", "%s", "é", "\x01", "\x1e"}
	for range random.IntN(6) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

// randomVariables gives each name to one of any two seeds in a row, as a shell adds what a container lacks.
func randomVariables(random *mathrand.Rand, seed uint64) (env []string) {
	halves := mathrand.New(mathrand.NewPCG(seed/2, 1))
	for _, name := range awkwardNames {
		if halves.Uint64N(2) == seed%2 {
			env = append(env, name+"="+awkwardText(random))
		}
	}
	return env
}

type execFunc func(context.Context, core.ExecOptions) (*core.Result, error)

// runnersOf returns every way to run a command on pipes.
func runnersOf(t *testing.T, client *core.Client, name string) map[string]execFunc {
	session, err := client.Session(bounded.Context(t), bb, core.SessionOptions{Container: name})
	testkit.Must(t, err)
	t.Cleanup(func() { session.Close(t.Context()) })
	with := func(change func(*core.ExecOptions)) execFunc {
		return func(ctx context.Context, options core.ExecOptions) (*core.Result, error) {
			options.Container, options.Verify = name, core.VerifyAlways
			change(&options)
			return client.Exec(ctx, bb, options)
		}
	}
	verified := with(func(*core.ExecOptions) {})
	return map[string]execFunc{
		"verified":  verified,
		"stdin":     with(func(o *core.ExecOptions) { o.Stdin = cmp.Or(o.Stdin, io.Reader(strings.NewReader("unread"))) }),
		"resumable": with(func(o *core.ExecOptions) { o.Resumable = true }),
		"session":   session.Exec,
		"stream": func(ctx context.Context, options core.ExecOptions) (*core.Result, error) {
			return verified(run.With(ctx, func(r *run.Run) { r.ForStream = true }), options)
		},
		"timeout": func(ctx context.Context, options core.ExecOptions) (*core.Result, error) {
			ctx, cancel := context.WithTimeout(ctx, bounded.Patience)
			defer cancel()
			return verified(ctx, options)
		},
	}
}

// A selfPortrait is a command that shows a part of its surroundings. It has a path, as a shell may have it built in.
type selfPortrait struct {
	argv  []string
	items *regexp.Regexp // what counts in its output, in any order
}

var (
	anyLine       = regexp.MustCompile(`.+`)
	ownVariables  = selfPortrait{[]string{"/bin/cat", "/proc/self/environ"}, regexp.MustCompile(`[^\x00]+`)}
	selfPortraits = map[string]selfPortrait{
		"variables":         ownVariables,
		"umask and signals": {[]string{"/bin/cat", "/proc/self/status"}, regexp.MustCompile(`(Umask|SigIgn|SigBlk):.*`)},
		"descriptors":       {[]string{"/bin/ls", "-1", "/proc/self/fd"}, anyLine},
		"folder":            {[]string{"/bin/readlink", "/proc/self/cwd"}, anyLine},
		"a shell's variables": {
			[]string{"sh", "-c", "/bin/cat /proc/$$/environ; true"}, ownVariables.items,
		},
	}
)

func (p selfPortrait) in(t *testing.T, run execFunc, options core.ExecOptions) []string {
	t.Helper()
	options.Command = p.argv
	result, err := run(bounded.Context(t), options)
	testkit.Must(t, err)
	items := p.items.FindAllString(result.Stdout, -1)
	if len(items) == 0 {
		t.Fatalf("%q shows nothing", p.argv)
	}
	return slices.Sorted(slices.Values(items))
}

func wantSameItems(t *testing.T, about string, got, want []string) {
	t.Helper()
	without := func(all, some []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(some, item) })
	}
	if extra, missing := without(got, want), without(want, got); len(extra)+len(missing) > 0 {
		t.Errorf("%s: it has %q, and lacks %q", about, extra, missing)
	}
}

func checkSurroundings(t *testing.T, client *core.Client, name string, random *mathrand.Rand) {
	as := func(verify core.Verify, terminal *core.Terminal) execFunc {
		return func(ctx context.Context, options core.ExecOptions) (*core.Result, error) {
			options.Container, options.Verify, options.Terminal = name, verify, terminal
			return client.Exec(ctx, bb, options)
		}
	}
	plain, runners := as(core.VerifyNever, nil), runnersOf(t, client, name)
	for about, probe := range selfPortraits {
		want := probe.in(t, plain, core.ExecOptions{})
		wantSameItems(t, "argv, "+about, probe.in(t, as(core.VerifyAuto, nil), core.ExecOptions{}), want)
		for way, run := range runners {
			wantSameItems(t, way+", "+about, probe.in(t, run, core.ExecOptions{}), want)
		}
		wantSameItems(t, "terminal, "+about, probe.in(t, as(core.VerifyAlways, &core.Terminal{}), core.ExecOptions{}),
			probe.in(t, as(core.VerifyNever, &core.Terminal{}), core.ExecOptions{}))
	}

	given := core.ExecOptions{Workdir: "/proc", Env: map[string]string{"PLAIN": awkwardText(random), "k_name": "given"}}
	want := slices.DeleteFunc(ownVariables.in(t, plain, core.ExecOptions{}),
		regexp.MustCompile(`^(PLAIN|k_name|PWD)=`).MatchString)
	want = append(want, "PLAIN="+given.Env["PLAIN"], "k_name=given", "PWD=/proc")
	// So long a command line moves the wrapper out of the URL.
	words := []string{"/bin/printf", "%s|", "", awkwardText(random), strings.Repeat("x", 5000), awkwardText(random)}
	for way, run := range runners {
		wantSameItems(t, way+", with env and workdir", ownVariables.in(t, run, given), want)
		result, err := run(bounded.Context(t), core.ExecOptions{Command: words})
		testkit.Must(t, err)
		wantEqual(t, result.Stdout, strings.Join(words[2:], "|")+"|")
	}
}

// checkBytes holds a conversation, which hangs if a byte is held back.
func checkBytes(t *testing.T, client *core.Client) {
	for way, options := range map[string]core.ExecOptions{
		"stdout":   {Script: "printf .; exec cat"},
		"stderr":   {Script: "printf . >&2; exec cat >&2"},
		"terminal": {Script: "stty raw -echo -iexten; printf .; exec cat", Terminal: &core.Terminal{}},
	} {
		t.Run(way, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), bounded.Patience)
			defer cancel()
			questions, ask := io.Pipe()
			defer ask.Close()
			answers, answer := io.Pipe()
			defer answers.Close()
			options.Stdin, options.Stdout, options.Stderr, options.Verify = questions, answer, answer, core.VerifyAlways
			go func() {
				_, err := client.Exec(ctx, bb, options)
				answer.CloseWithError(err)
			}()
			hear := func(message string) {
				got := make([]byte, len(message))
				if _, err := io.ReadFull(answers, got); err != nil || string(got) != message {
					t.Fatalf("got %q and %v, want %q", got, err, message)
				}
			}
			hear(".")
			for _, message := range messagesOfAllBytes() {
				go io.WriteString(ask, message)
				hear(message)
			}
		})
	}
	for way, run := range runnersOf(t, client, "") {
		ctx, cancel := context.WithCancel(bounded.Context(t))
		output, ended := &buffer{}, make(chan error)
		go func() {
			_, err := run(ctx, core.ExecOptions{Script: `printf '%s\036' ` + way + "; exec sleep 600", Stdout: output})
			ended <- err
		}()
		output.await(t, way+"\x1e")
		cancel()
		bounded.Receive(t, "the canceled call to return", ended)
	}
}

// messagesOfAllBytes have each byte at a message's start, in its middle and at its end.
func messagesOfAllBytes() (messages []string) {
	for b := range 256 {
		messages = append(messages, string([]byte{byte(b), 'a', byte(b), 'z', byte(b)}))
	}
	return append(messages, "\x1e", "\x1e\x1e")
}

// endlessInput is input that never ends.
type endlessInput struct{}

func (endlessInput) Read(p []byte) (int, error) { return len(p), nil }

// An abandonedCommand is a command whose client goes once it has written something.
type abandonedCommand struct {
	runner  string
	options core.ExecOptions
}

// checkEndings ends commands in each way, all at once, in a container whose processes have label as a variable.
func checkEndings(t *testing.T, in shellContainer, label string) {
	silent, speaker := io.Pipe()
	defer speaker.Close()
	dir := "/tmp/" + rand.Text()
	witness := connect(t, in.cluster, in.config)
	run := func(argv ...string) string {
		result, err := witness.Exec(bounded.Context(t), bb, core.ExecOptions{Command: argv})
		testkit.Must(t, err)
		return strings.Join(strings.Fields(result.Stdout), " ")
	}
	run("sh", "-c", `mkdir "$0" && head -c 30000000 /dev/zero >"$0/big"`, dir)
	defer run("rm", "-r", dir)
	awaitAsking := "echo; until [ -e asked ]; do sleep 0.1; done; "
	endings := []abandonedCommand{
		{"verified", core.ExecOptions{Script: "yes"}},
		{"verified", core.ExecOptions{Script: "yes >&2", Env: map[string]string{"A": "1"}}},
		{"verified", core.ExecOptions{Script: awaitAsking + "echo; echo >&2; echo finished >>log", Workdir: dir}},
		{"stdin", core.ExecOptions{Script: "cat; yes & yes >&2"}},
		{"stdin", core.ExecOptions{Script: "echo; cat", Stdin: silent}},
		{"stdin", core.ExecOptions{Script: "head -c 200000 >/dev/null; yes", Stdin: endlessInput{}}},
		{"session", core.ExecOptions{Script: "yes"}},
		{"stream", core.ExecOptions{Script: "while echo; do sleep 0.1; done"}},
		{"stream", core.ExecOptions{Script: "echo $$ >>quiet; echo; exec /bin/sleep 600", Workdir: dir}},
	}
	for _, ending := range endings {
		for _, cut := range []bool{false, true} {
			network := testkit.NewNetwork(t, in.config)
			ctx, cancel := context.WithCancel(bounded.Context(t))
			end := testkit.OnOutput(cancel)
			if cut {
				end = testkit.OnOutput(func() { network.Strike(testkit.Reset) })
			}
			ending.options.Stdout, ending.options.Stderr = end, end
			client := connect(t, in.cluster, network.Config)
			if _, err := runnersOf(t, client, "")[ending.runner](ctx, ending.options); err == nil {
				t.Errorf("%q has succeeded", ending.options.Script)
			}
			cancel()
			network.Strike(testkit.Close) // for the shell of the session
		}
	}
	ctx, cancel := context.WithCancel(bounded.Context(t))
	defer cancel()
	_, err := witness.Exec(ctx, bb,
		core.ExecOptions{Script: "echo; sleep 600", Resumable: true, Stdout: testkit.OnOutput(cancel)})
	wantError(t, err, core.KindCanceled, "has been ended")
	var room atomic.Int64
	room.Store(1 << 20)
	err = connect(t, in.cluster, cutAfterReading(in.config, &room)).DownloadWith(bounded.Context(t),
		core.File{Target: bb, Path: dir + "/big"}, filepath.Join(t.TempDir(), "big"), core.CopyOptions{Retries: new(0)})
	wantError(t, err, core.KindUnavailable, "was cut")

	// The pod's own process is the first, and a zombie has no variables.
	const list = `for f in $(grep -ls "$0" /proc/[0-9]*/environ); do
		[ $f = /proc/1/environ ] || cat ${f%/*}/comm; done 2>/dev/null; true`
	var left string
	defer func() { t.Log("left:", left) }()
	awaitProcesses := func(what string, holds func() bool) {
		testkit.Eventually(t, what, func() bool {
			left = run("/bin/env", "-u", "CONTAINER", "/bin/sh", "-c", list, label)
			return holds()
		})
	}
	awaitProcesses("the two commands that run on to be drained", func() bool {
		return strings.Count(left, "head") == 4
	})
	run("touch", dir+"/asked")
	awaitProcesses("only the quiet streams' own processes", func() bool { return left == "sleep sleep" })
	wantEqual(t, run("cat", dir+"/log"), "finished finished")
	run("sh", "-c", `kill $(cat "$0/quiet")`, dir)
}

// cutAfterReading returns a config whose connections break once they have read so many bytes together.
func cutAfterReading(config *rest.Config, room *atomic.Int64) *rest.Config {
	config = rest.CopyConfig(config)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return shortConn{conn, room}, err
	}
	return config
}

type shortConn struct {
	net.Conn
	room *atomic.Int64
}

func (c shortConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.room.Add(-int64(n)) < 0 {
		c.Close()
	}
	return n, err
}
