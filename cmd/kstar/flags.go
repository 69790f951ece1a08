package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
)

// debugImageVariable gives the default of --debug-image, and so that of kstar debug's --image.
const debugImageVariable = "KSTAR_DEBUG_IMAGE"

// settings are the values of kstar's own flags.
type settings struct {
	help, verbose, yes bool
	quiet, stdin, tty  bool
	requestTimeout     time.Duration
	selector           string // -l: labels, or a workload such as deploy/web
	allNamespaces      bool
	code               string
	deadline, grace    durationValue
	output, logFormat  choiceValue
	verify, transport  choiceValue
	debugImage         string
	sim                string // the fixture, or noFixture; empty for a real cluster
	allowLocal         bool
	readOnly, dryRun   bool
	namespaces         []string
	contexts           []string
	audit              auditLog
	record             recording
	libraries          libraries
	recovery           recoveryFlags
	kubeconfig         string
	overrides          clientcmd.ConfigOverrides

	general, connection *pflag.FlagSet
}

func newSettings() *settings {
	s := &settings{
		output:     choiceOf("text", "json", "yaml", "table"),
		logFormat:  choiceOf("text", "json"),
		verify:     choiceOf(string(core.VerifyAuto), string(core.VerifyAlways), string(core.VerifyNever)),
		transport:  choiceOf(string(core.TransportAuto), string(core.TransportSPDY), string(core.TransportWebSocket)),
		grace:      durationValue(run.CommandLineGrace),
		libraries:  libraries{},
		general:    newFlagSet(),
		connection: newFlagSet(),
	}
	s.general.StringVarP(&s.code, "eval", "e", "", "run this `code` in place of a file")
	s.general.VarPF(valueOf("", s.setFixture), "sim", "",
		"use a simulated cluster: a built-in one, or one with these manifests").NoOptDefVal = noFixture
	s.general.BoolVar(&s.allowLocal, "allow-local", false,
		"with --sim, allow changes to this machine's files, local programs and HTTP requests")
	s.general.BoolVar(&s.dryRun, "dry-run", false, "list what the script would change, and change nothing")
	s.general.BoolVar(&s.readOnly, "read-only", false, "refuse changes, and commands that do not say read_only=True")
	s.general.Var(valueOf("names", s.allowNamespaces), "allow-namespace",
		"refuse to leave these namespaces; may be repeated")
	s.general.Var(valueOf("names", s.allowContexts), "allow-context",
		"refuse to use any context but these; may be repeated")
	s.general.Var(oneFile(&s.audit.path), "audit",
		"add a line of JSON to this file before and after each command or change")
	s.general.Var(oneFile(&s.record.path), "record", "write what the run reads and runs to this file, for --sim and tests")
	s.libraries.addTo(s.general)
	s.recovery.addTo(s.general)
	s.general.VarP(&s.output, "output", "o", "how to print main's result")
	s.general.Var(&s.deadline, "deadline", "stop the whole run after this long, such as 90s or 1h")
	s.general.Var(&s.grace, "grace", "how long deferred calls may take after a signal or the deadline")
	s.general.Var(&s.verify, "verify", "when to prove a command's outcome from inside its container")
	s.general.Var(&s.transport, "transport", "the protocol for commands and port forwards")
	s.general.StringVar(&s.debugImage, "debug-image", cmp.Or(os.Getenv(debugImageVariable), core.DefaultDebugImage),
		"the `image` of debug containers; $"+debugImageVariable+" sets the default")
	s.general.BoolVar(&s.yes, "yes", false, "answer every confirm with yes")
	s.general.BoolVarP(&s.verbose, "verbose", "v", false, "also log each request, and log.debug")
	s.general.Var(&s.logFormat, "log-format", "how to write logs and errors to stderr")
	s.general.BoolVarP(&s.help, "help", "h", false, "show help, and run nothing")

	s.connection.StringVar(&s.kubeconfig, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.Timeout.LongName = "" // each call has timeout=
	// Kubernetes has no basic authentication, and these are good names for a script's own flags.
	names.AuthOverrideFlags.Username.LongName, names.AuthOverrideFlags.Password.LongName = "", ""
	clientcmd.BindOverrideFlags(&s.overrides, s.connection, names)
	return s
}

func (s *settings) clientOptions(contextName, namespace string, logger *slog.Logger) core.Options {
	return core.Options{
		Namespace: namespace, Verify: core.Verify(s.verify.value), Transport: core.Transport(s.transport.value),
		DebugImage: s.debugImage, Logger: logger, Progress: s.showProgress(), RequestTimeout: s.requestTimeout,
		ReadOnly: s.readOnly, AllowedNamespaces: s.namespaces, Audit: s.audit.log, ContextName: contextName,
	}
}

func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("kstar run", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	return flags
}

// parseKnownFlags gives hint with a flag that it does not know.
func parseKnownFlags(flags *pflag.FlagSet, args []string, hint string) error {
	err := flags.Parse(args)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if name, negated := strings.CutPrefix(unknown.GetSpecifiedName(), "no-"); negated && flags.Lookup(name) != nil {
			return usageError("%w", err).WithHint("write --%s=false", name)
		}
		var names []string
		flags.VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
		return usageError("%w%s", err, spell.Suggest(unknown.GetSpecifiedName(), names)).WithHint("%s", hint)
	}
	return err
}

// parseFlags is [parseKnownFlags], and also finds a misplaced or missing value among flags that stand before all other
// arguments.
func parseFlags(flags *pflag.FlagSet, args []string, hint string) error {
	if err := parseKnownFlags(flags, args, hint); err != nil {
		return err
	}
	if i := slices.Index(args, "--sim"); i >= 0 && flags.NArg() > 0 && i+1 < len(args) && args[i+1] == flags.Arg(0) &&
		looksLikeFixture(args[i+1]) {
		return usageError("--sim takes its fixture after an =").WithHint("write --sim=%s", args[i+1])
	}
	return checkValuesAreGiven(flags, args[:len(args)-flags.NArg()])
}

// checkValuesAreGiven keeps "--reason $WHY --dry-run" from becoming a real run when $WHY is unset.
func checkValuesAreGiven(flags *pflag.FlagSet, parsed []string) error {
	for i := 1; i < len(parsed); i++ {
		next, _, _ := strings.Cut(parsed[i], "=")
		if flag := flagFor(flags, parsed[i-1]); flag != nil && flag.NoOptDefVal == "" && flagFor(flags, next) != nil {
			return usageError("%s needs a value, and is followed by the flag %s", parsed[i-1], next).
				WithHint("if that is the value, write --%s=%s", flag.Name, next)
		}
	}
	return nil
}

// flagFor returns the flag that arg names and gives no value, or nil.
func flagFor(flags *pflag.FlagSet, arg string) *pflag.Flag {
	if name, long := strings.CutPrefix(arg, "--"); long {
		return flags.Lookup(name)
	}
	if len(arg) == 2 && arg[0] == '-' {
		return flags.ShorthandLookup(arg[1:])
	}
	return nil
}

// A funcValue is a flag that hands its text to a function. Unlike one of [pflag.FlagSet.Func], it has a type to show.
type funcValue struct {
	typeName string
	set      func(text string) error
}

func valueOf(typeName string, set func(string) error) pflag.Value {
	return funcValue{typeName: typeName, set: set}
}

func (f funcValue) String() string        { return "" }
func (f funcValue) Type() string          { return f.typeName }
func (f funcValue) Set(text string) error { return f.set(text) }

// oneFile is a flag that names a file, and may be given only once.
func oneFile(path *string) pflag.Value {
	return valueOf("file", func(text string) error {
		if text == "" || *path != "" {
			return errors.New("want one file")
		}
		*path = text
		return nil
	})
}

// A choiceValue is a flag with a few fixed values, of which the first is the default.
type choiceValue struct {
	value   string
	choices []string
}

func choiceOf(choices ...string) choiceValue { return choiceValue{value: choices[0], choices: choices} }

func (c *choiceValue) String() string { return c.value }
func (c *choiceValue) Type() string   { return strings.Join(c.choices, "|") }

func (c *choiceValue) Set(value string) error {
	if !slices.Contains(c.choices, value) {
		return fmt.Errorf("want one of %s", strings.Join(c.choices, ", "))
	}
	c.value = value
	return nil
}

// A durationValue is a flag that takes what a script's durations do. Zero means that it is not set.
type durationValue time.Duration

func (d *durationValue) Type() string { return "duration" }

func (d *durationValue) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *durationValue) Set(text string) error {
	parsed, err := data.ParseDuration(text)
	if err == nil && parsed <= 0 {
		err = errors.New("want more than zero")
	}
	*d = durationValue(parsed)
	return err
}

// A signedDuration is a flag for which zero, and less, mean something.
type signedDuration time.Duration

func (d *signedDuration) Type() string   { return "duration" }
func (d *signedDuration) String() string { return (*durationValue)(d).String() }

func (d *signedDuration) Set(text string) error {
	parsed, err := data.ParseDuration(text)
	*d = signedDuration(parsed)
	return err
}
