package core_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/kstartest"
)

func ExampleClient_Exec() {
	cluster := kstartest.New(kstartest.Options{})
	defer cluster.Close()
	if err := cluster.AddFixture("../testdata/fixtures/web.yaml"); err != nil {
		log.Panic(err)
	}
	// A real config comes from clientcmd, or from rest.InClusterConfig.
	client, err := core.New(cluster.Config(), core.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	_, err = client.Exec(context.Background(), core.Target{Name: "web-0"},
		core.ExecOptions{Script: "echo half done; exit 3"})
	if exit, ok := errors.AsType[*core.ExitError](err); ok {
		fmt.Printf("it failed with %d after %q\n", exit.ExitCode(), exit.Result.Stdout)
	} else if failure, ok := errors.AsType[*core.Error](err); ok && failure.Kind() == core.KindLost {
		fmt.Println("no one knows how it went")
	}
	// Output: it failed with 3 after "half done\n"
}

func ExampleClient_Watch() {
	cluster := kstartest.New(kstartest.Options{})
	defer cluster.Close()
	if err := cluster.AddFixture("../testdata/fixtures/web.yaml"); err != nil {
		log.Panic(err)
	}
	client, err := core.New(cluster.Config(), core.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	watch, err := client.Watch(context.Background(), "pods",
		core.WatchOptions{Selection: core.Selection{Labels: "app=web"}})
	if err != nil {
		log.Panic(err)
	}
	defer watch.Close()
	for event := range watch.Events() {
		if fmt.Println(event.Type, event.Object.Name, event.Status.Status); event.Status.Ready {
			return
		}
	}
	log.Panic(watch.Err())
	// Output: ADDED web-0 Running
}
