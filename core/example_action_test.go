package core_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/kstartest"
)

// This hook asks before each change. The context may as well be that of a script's run.
func ExampleWithActionHook() {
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

	answers := bufio.NewScanner(strings.NewReader("y\nn\n")) // a real program reads os.Stdin
	var asking sync.Mutex
	agrees := func(action core.Action, diff string) bool {
		asking.Lock() // one question at a time, but never during do
		defer asking.Unlock()
		fmt.Printf("%s %s? %d lines of diff\n", action.Name, action.Target.Name, strings.Count(diff, "\n"))
		return answers.Scan() && answers.Text() == "y"
	}
	ctx := core.WithActionHook(context.Background(),
		func(ctx context.Context, action core.Action, do func(context.Context) error) error {
			if action.Changes && !action.Deferred { // a rollback needs no one's word
				diff, err := action.Diff(ctx)
				if err != nil { // which is no reason to refuse: the script may be ready for that error
					diff = err.Error() + "\n"
				}
				if !agrees(action, diff) {
					return errors.New("the operator said no")
				}
			}
			return do(ctx)
		})

	label := core.PatchOptions{Patch: []byte(`{"metadata": {"labels": {"state": "suspect"}}}`)}
	_, err = client.Patch(ctx, core.Ref{Kind: "pod", Name: "web-0"}, label)
	fmt.Println(err)
	_, err = client.Exec(ctx, core.Target{Name: "web-0"}, core.ExecOptions{Command: []string{"reboot"}})
	fmt.Println(err)
	// Output:
	// patch web-0? 10 lines of diff
	// <nil>
	// exec web-0? 0 lines of diff
	// the host has refused exec: the operator said no
}
