package remotecommand

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"strings"
	"sync"
	"weak"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/lru"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/memo"
	"github.com/kstar-run/kstar/internal/cluster/wire"
)

const (
	rememberedServers = 256
	rememberedPods    = 4096 // of each server
)

// A server holds what executors have found out about one. Programs make an executor for each command, so only the
// package can remember that. It holds no credentials and no connection.
type server struct {
	relayed memo.Memo[bool]
	refused wire.RefusedTransport
	pods    *lru.Cache // a [knownPod] for each [podKey]
}

func newServer() *server { return &server{pods: lru.New(rememberedPods)} }

// A serverKey is equal for the configs that are taken to lead to the same server. A relay has to end TLS, so no dialer
// or proxy can put one behind a certificate that is checked. But whoever has that certificate may choose the cluster
// by the path, the parameters, the credentials, or what a wrapper adds.
type serverKey struct {
	digest [sha256.Size]byte
	// config is set if a function may decide where a request goes, since functions cannot be compared.
	config weak.Pointer[rest.Config]
}

func keyOf(config *rest.Config, request execRequest) serverKey {
	parameters := maps.Clone(request.otherParameters)
	parameters.Del("timeout") // client-go's own, which may differ for each command
	plugin := cmp.Or(config.ExecProvider, &clientcmdapi.ExecConfig{})
	key := serverKey{digest: sha256.Sum256(api.Encode([]any{
		request.server, parameters, config.ServerName, config.CAFile, config.CAData, config.CertFile, config.CertData,
		config.BearerToken, config.BearerTokenFile, config.Username, config.AuthProvider,
		plugin.Command, plugin.Args, plugin.Env,
	}))}
	isChecked := strings.HasPrefix(request.server, "https:") && !config.Insecure
	if config.WrapTransport != nil || !isChecked && (config.Dial != nil || config.Proxy != nil) {
		key.config = weak.Make(config)
	}
	return key
}

var servers = struct {
	sync.Mutex
	*lru.Cache
}{Cache: lru.New(rememberedServers)}

func serverFor(config *rest.Config, request execRequest) *server {
	key := keyOf(config, request)
	servers.Lock()
	defer servers.Unlock()
	if known, ok := servers.Get(key); ok {
		return known.(*server)
	}
	s := newServer()
	servers.Add(key, s)
	return s
}
