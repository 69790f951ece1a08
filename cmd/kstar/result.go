package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/local/tty"
	"github.com/kstar-run/kstar/internal/script/data"
)

// printResult prints a value as -o says.
func (in *invocation) printResult(ctx context.Context, value starlark.Value) error {
	encoded, err := encodeResult(ctx, in.output.value, value, in.log)
	if err == nil && len(encoded) > 0 {
		_, err = in.stdout.Write(encoded)
	}
	if err != nil {
		return fmt.Errorf("cannot print the script's result: %w", err)
	}
	return nil
}

func encodeResult(ctx context.Context, format string, value starlark.Value, log *log) ([]byte, error) {
	switch format {
	case "json":
		encoded, err := data.EncodeJSON(value, "  ")
		return append(encoded, '\n'), err
	case "yaml":
		return data.EncodeYAML(value)
	}
	objects := value
	if _, isObject := value.(clusterObject); isObject && format == "table" {
		objects = starlark.NewList([]starlark.Value{value})
	}
	if groups := groupsOf(objects); groups != nil && (format == "table" || tty.IsTerminal(os.Stdout)) {
		return tables(ctx, groups, log), nil
	}
	if tty.IsTerminal(os.Stdout) {
		return data.EncodeTextWith(value, asAge)
	}
	return data.EncodeText(value)
}

// asAge writes a long duration as kubectl's AGE column does. A short one keeps its fractions of a second.
func asAge(d time.Duration) string {
	if d < time.Minute {
		return d.String()
	}
	return duration.HumanDuration(d)
}

// A clusterObject is the value of an object, or of a part of one, which has no source.
type clusterObject interface {
	Source() (*core.Client, *core.Object)
}

// An objectGroup is objects of one kind, from one cluster.
type objectGroup struct {
	client  *core.Client
	objects []*core.Object
}

// groupsOf returns nil unless value is a list of objects.
func groupsOf(value starlark.Value) (groups []objectGroup) {
	list, isList := value.(*starlark.List)
	if !isList {
		return nil
	}
	for item := range list.Elements() {
		whole, isObject := item.(clusterObject)
		if !isObject {
			return nil
		}
		client, object := whole.Source()
		if client == nil || object == nil {
			return nil
		}
		i := slices.IndexFunc(groups, func(g objectGroup) bool {
			return g.client == client && g.objects[0].APIVersion == object.APIVersion && g.objects[0].Kind == object.Kind
		})
		if i < 0 {
			i, groups = len(groups), append(groups, objectGroup{client: client})
		}
		groups[i].objects = append(groups[i].objects, object)
	}
	return groups
}

// tables returns kubectl's table for each group.
func tables(ctx context.Context, groups []objectGroup, log *log) []byte {
	var texts []string
	for _, group := range groups {
		rows, err := group.client.Table(ctx, group.objects)
		if err != nil {
			log.Warn("the table lacks the server's columns: " + err.Error())
		}
		if name := slices.Index(rows[0], "NAME"); len(groups) > 1 && name >= 0 {
			for _, row := range rows[1:] {
				row[name] = strings.ToLower(group.objects[0].Kind) + "/" + row[name]
			}
		}
		texts = append(texts, string(data.Align(rows)))
	}
	return []byte(strings.Join(texts, "\n"))
}
