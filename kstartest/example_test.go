package kstartest_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/kstartest"
)

func Example() {
	cluster := kstartest.New(kstartest.Options{})
	defer cluster.Close()
	if err := errors.Join(
		cluster.Add("{apiVersion: v1, kind: Pod, metadata: {name: db-0}, spec: {containers: [{name: db, image: postgres}]}}"),
		cluster.Define(kstartest.Program{Name: "migrate", Stdout: "done\n"}),
	); err != nil {
		log.Panic(err)
	}
	client, err := core.New(cluster.Config(), core.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	cluster.CutExec(kstartest.Cut{Command: "migrate"})
	_, err = client.Exec(context.Background(), core.Target{Name: "db-0"},
		core.ExecOptions{Command: []string{"migrate", "up"}})
	if failure, ok := errors.AsType[*core.Error](err); ok {
		fmt.Println(failure.Kind(), "after", cluster.Commands()[0].Argv)
	}
	// Output: lost after [migrate up]
}
