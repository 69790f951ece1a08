package remotecommand

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"time"
	"weak"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/memo"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
)

const (
	rememberedServers = 256
	rememberedPods    = 4096 // of each server
	// podMemory is how long a pod is taken to be the same. Another of its name nearly always has the same tolerations.
	podMemory = time.Minute
	// maxPodLookup is how long a command waits for its pod to be read. After that it is verified.
	maxPodLookup = 5 * time.Second
)

// A server holds what executors have found out about one. Programs make an executor for each command, so only the
// package can remember that. It holds no credentials and no connection.
type server struct {
	relayed memo.Memo[bool]
	refused wire.RefusedTransport
	pods    *lru.Cache // a [knownPod] for each [podKey]
}

func newServer() *server { return &server{pods: lru.New(rememberedPods)} }

// A serverKey is equal only for configs that lead to the same server. A relay has to end TLS, so the name and the
// authority that the certificate is checked against settle that, whatever dialer or proxy is on the way.
type serverKey struct {
	address, parameters   string
	name, caFile, caBytes string
	// config is set if no certificate is checked, and a function decides where the address leads.
	config weak.Pointer[rest.Config]
}

var servers = struct {
	sync.Mutex
	*lru.Cache
}{Cache: lru.New(rememberedServers)}

func serverFor(config *rest.Config, request execRequest) *server {
	parameters := maps.Clone(request.otherParameters)
	parameters.Del("timeout") // client-go's own, which may differ for each command
	key := serverKey{
		address: request.server, parameters: parameters.Encode(),
		name: config.ServerName, caFile: config.CAFile, caBytes: string(config.CAData),
	}
	isChecked := strings.HasPrefix(request.server, "https:") && !config.Insecure
	if !isChecked && (config.Dial != nil || config.Proxy != nil || config.WrapTransport != nil) {
		key.config = weak.Make(config)
	}

	servers.Lock()
	defer servers.Unlock()
	if known, ok := servers.Get(key); ok {
		return known.(*server)
	}
	s := newServer()
	servers.Add(key, s)
	return s
}

// A podKey has the user whom a config impersonates, as one may be allowed to read a pod and another not.
type podKey struct{ user, namespace, name string }

// A knownPod is what a pod says of its node.
type knownPod struct {
	read             time.Time
	isUnread         bool
	maybeVirtualNode string
	onWindows        bool
}

// podOf says whether a container may be on a virtual node, which no exec request can show.
func (s *server) podOf(ctx context.Context, client *api.Client, user string, in lookup.ContainerInstance) knownPod {
	key := podKey{user: user, namespace: in.Namespace, name: in.Pod}
	remembered, _ := s.pods.Get(key)
	if pod, known := remembered.(knownPod); known && time.Since(pod.read) < podMemory {
		return pod
	}
	pod, err := readPod(ctx, client, in)
	if err == nil || fault.Is(err, fault.Forbidden) { // any other failure will pass, or the exec will meet it too
		s.pods.Add(key, pod)
	}
	return pod
}

func readPod(ctx context.Context, client *api.Client, in lookup.ContainerInstance) (knownPod, error) {
	ctx, stop := context.WithTimeout(ctx, maxPodLookup)
	defer stop()
	client.ExpectDial()
	raw, err := client.Do(ctx, in.PodLocation().Request())
	var pod corev1.Pod
	if err == nil && (json.Unmarshal(raw, &pod) != nil || pod.Name != in.Pod) {
		err = api.Garbled(kinds.Pods)
	}
	if err != nil {
		return knownPod{read: time.Now(), isUnread: true}, err
	}
	in = lookup.InstanceOf(&pod, status.Summary{})
	return knownPod{read: time.Now(), maybeVirtualNode: in.MaybeVirtualNode, onWindows: in.OnWindows}, nil
}
