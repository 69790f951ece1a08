package main

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kstar-run/kstar/internal/fault"
)

// A kuberc is the part of kubectl's preferences that says which credential plugins may run.
type kuberc struct {
	metav1.TypeMeta
	Policy    clientcmdapi.PolicyType          `json:"credentialPluginPolicy"`
	Allowlist []struct{ Command, Name string } `json:"credentialPluginAllowlist"` // name is command's older spelling
}

// pluginPolicy finds the user's kuberc as kubectl does. Only one that KUBERC names must be readable.
func pluginPolicy(logger *slog.Logger) (clientcmdapi.PluginPolicy, error) {
	named := os.Getenv("KUBERC")
	if named == "off" || strings.EqualFold(os.Getenv("KUBECTL_KUBERC"), "false") {
		return clientcmdapi.PluginPolicy{}, nil
	}
	path := cmp.Or(named, filepath.Join(clientcmd.RecommendedConfigDir, "kuberc"))
	preferences, err := readKuberc(path)
	switch {
	case err != nil && named != "":
		return clientcmdapi.PluginPolicy{}, fault.New(fault.Invalid, "cannot read the kuberc %s: %w", path, err).
			WithHint("it says which credential plugins may run: mend it, or set KUBERC=off")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		logger.Warn("the kuberc " + path + " cannot be read, so any credential plugin may run: " + err.Error())
	}
	policy := clientcmdapi.PluginPolicy{PolicyType: preferences.Policy}
	for _, entry := range preferences.Allowlist {
		policy.Allowlist = append(policy.Allowlist, clientcmdapi.AllowlistEntry{Command: cmp.Or(entry.Command, entry.Name)})
	}
	return policy, nil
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
		case preferences.Policy != "": // if this were skipped, a misspelled kind would allow every plugin
			misplaced = errors.New("credentialPluginPolicy needs the kind Preference of kubectl.config.k8s.io/v1beta1")
		}
	}
}
