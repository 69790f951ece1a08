package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kstar-run/kstar/internal/fault"
)

// A kuberc is the part of kubectl's preferences that kstar obeys.
type kuberc struct {
	metav1.TypeMeta
	Policy    clientcmdapi.PolicyType          `json:"credentialPluginPolicy"`
	Allowlist []struct{ Command, Name string } `json:"credentialPluginAllowlist"` // name is command's older spelling
	// These are decoded when they are needed, so that a mistake in them cannot lift the policy.
	Defaults, Overrides json.RawMessage // overrides is the spelling of v1alpha1
}

// commandDefaults are the flags that a kuberc gives one command.
type commandDefaults struct {
	Command        string
	Options, Flags []struct{ Name, Default string } // flags is the spelling of v1alpha1
}

// useKuberc finds the user's kuberc as kubectl does, and calls use if there is one. Only a file that KUBERC names
// must be readable. For another, the warning ends with what follows from that.
func useKuberc(logger *slog.Logger, consequence string, use func(kuberc) error) error {
	named := os.Getenv("KUBERC")
	if named == "off" || strings.EqualFold(os.Getenv("KUBECTL_KUBERC"), "false") {
		return nil
	}
	path := cmp.Or(named, filepath.Join(clientcmd.RecommendedConfigDir, "kuberc"))
	preferences, err := readKuberc(path)
	if err == nil {
		err = use(preferences)
	}
	switch {
	case err != nil && named != "":
		return fault.New(fault.Invalid, "cannot read the kuberc %s: %w", path, err).WithHint("mend it, or set KUBERC=off")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		logger.Warn(fmt.Sprintf("the kuberc %s cannot be read, so %s: %v", path, consequence, err))
	}
	return nil
}

// pluginPolicy returns which credential plugins the kuberc lets run.
func pluginPolicy(logger *slog.Logger) (policy clientcmdapi.PluginPolicy, err error) {
	err = useKuberc(logger, "any credential plugin may run", func(preferences kuberc) error {
		policy.PolicyType = preferences.Policy
		for _, entry := range preferences.Allowlist {
			type unkeyed clientcmdapi.AllowlistEntry // the name of its one field differs between releases of client-go
			allowed := unkeyed{cmp.Or(entry.Command, entry.Name)}
			policy.Allowlist = append(policy.Allowlist, clientcmdapi.AllowlistEntry(allowed))
		}
		return nil
	})
	return policy, err
}

// applyDefaults sets the flags that the kuberc has for kubectl's command of this name, unless they are on the command
// line. It returns those that it has set.
func (l *commandLine) applyDefaults() (applied []string, _ error) {
	if !l.command.likeKubectl {
		return nil, nil
	}
	logger := newLog(l.settings).Logger
	var all []commandDefaults
	err := useKuberc(logger, "its defaults are not applied", func(preferences kuberc) error {
		for _, listed := range []json.RawMessage{preferences.Defaults, preferences.Overrides} {
			if listed != nil {
				return json.Unmarshal(listed, &all)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, defaults := range all {
		if strings.TrimSpace(defaults.Command) != l.fullName() {
			continue
		}
		for _, option := range slices.Concat(defaults.Options, defaults.Flags) {
			name := "--" + option.Name
			switch flag := l.flags.Lookup(option.Name); {
			case flag == nil:
				logger.Warn(fmt.Sprintf("the kuberc gives %s a default for %s, which kstar %[1]s does not have", l.name, name))
			case flag.Changed && !slices.Contains(applied, name), l.sim != "" && l.needsRealCluster(option.Name):
			default:
				applied = append(applied, name)
				if err := l.flags.Set(option.Name, option.Default); err != nil {
					return applied, usageError("%w", err)
				}
			}
		}
	}
	return applied, nil
}

// mentionDefaults adds to a mistake on the command line that some of its flags were never typed.
func mentionDefaults(err error, applied []string) error {
	if err == nil || len(applied) == 0 {
		return err
	}
	hint := fmt.Sprintf("the kuberc has set %s, which KUBERC=off prevents", strings.Join(applied, " and "))
	return fault.Wrap(err, "%w", err).WithHint("%s", strings.TrimPrefix(fault.HintOf(err)+"; "+hint, "; "))
}

// readKuberc returns the first of a file's documents that holds preferences, if any does.
func readKuberc(path string) (kuberc, error) {
	file, err := os.Open(path) //nolint:gosec // the user's own file
	if err != nil {
		return kuberc{}, err
	}
	defer file.Close()
	var misplaced error
	for documents := yaml.NewYAMLToJSONDecoder(file); ; {
		var preferences kuberc
		switch err := documents.Decode(&preferences); {
		case errors.Is(err, io.EOF):
			return kuberc{}, misplaced
		case err != nil:
			return kuberc{}, err
		case preferences.Kind == "Preference" && preferences.GroupVersionKind().Group == "kubectl.config.k8s.io":
			return preferences, nil
		case preferences.Policy != "", preferences.Defaults != nil:
			// If this were skipped, a misspelled kind would allow every plugin, or change a command's namespace.
			misplaced = errors.New("it needs the kind Preference of kubectl.config.k8s.io/v1beta1")
		}
	}
}
