package logs

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/local/capture"
)

// A Log is that of one pod among several.
type Log struct{ Namespace, Pod, Text string }

// ReadSelected is [Read] for each selected pod, in order. The limit on the size holds for all of them together.
func ReadSelected(ctx context.Context, c *api.Client, selection api.Selection, options Options) ([]Log, error) {
	pods, err := podsWithALog(ctx, c, selection, options)
	if err != nil {
		return nil, err
	}
	const atOnce = 8
	logs, limit := make([]Log, len(pods)), cmp.Or(options.MaxOutput, capture.DefaultLimit)
	var held atomic.Int64
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(atOnce)
	for i, pod := range pods {
		readers.Go(func() error {
			var text strings.Builder
			err := Scan(ctx, c, pod, options, func(line Line) error {
				shown := options.format(line)
				text.WriteString(shown)
				if held.Add(int64(len(shown))) > limit {
					return fault.New(fault.Limit, "the logs together passed the limit of %d bytes", limit)
				}
				return nil
			})
			if err == nil {
				logs[i] = Log{Namespace: pod.Namespace, Pod: pod.Name, Text: text.String()}
			} else if fault.Is(err, fault.NotFound) {
				c.Warn(ctx, "the log of %s is left out: %v", pod.Name, err)
				return nil
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(logs, func(log Log) bool { return log.Pod == "" }), nil
}

func podsWithALog(
	ctx context.Context, c *api.Client, selection api.Selection, options Options,
) (targets []lookup.Target, _ error) {
	pods, err := api.SelectAs(ctx, c, kinds.Pods, selection, (*api.Object).Pod)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		switch container, err := lookup.Container(pod, options.Container); {
		case err != nil:
			return nil, err
		case !container.HasRun():
			c.Warn(ctx, "the log of %s is left out: its container %s has not started", pod.Name, container.Name)
		case options.Previous && container.Restarts == 0 && container.LastReason == "":
			c.Warn(ctx, "the log of %s is left out: its container %s has had no previous run", pod.Name, container.Name)
		default:
			targets = append(targets, lookup.Target{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
		}
	}
	return targets, nil
}
