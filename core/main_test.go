package core

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestMain(m *testing.M) {
	testkit.RunManyAtOnce()
	goleak.VerifyTestMain(m, testkit.IgnoreServerWaits()...)
}
