package api

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A silentServer counts its requests, and answers none.
type silentServer struct{ requests atomic.Int32 }

func (s *silentServer) RoundTrip(req *http.Request) (*http.Response, error) {
	if trace := httptrace.ContextClientTrace(req.Context()); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{})
	}
	s.requests.Add(1)
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func TestLogsAreOpenedInBatchesAndNoneHoldsUpTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &silentServer{}
		c, err := New(&rest.Config{Host: "http://cluster.invalid", Transport: server}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		var opening sync.WaitGroup
		t.Cleanup(opening.Wait)
		for range 500 {
			opening.Go(func() {
				_, _ = c.Open(t.Context(), Request{Resource: kinds.Pods, Namespace: "a", Name: "b", Subresource: "log"})
			})
		}
		for batch := range int32(3) {
			if synctest.Wait(); server.requests.Load() != 32*(batch+1) {
				t.Errorf("after %d s, %d requests have been sent", batch, server.requests.Load())
			}
			time.Sleep(time.Second)
		}
	})
}
