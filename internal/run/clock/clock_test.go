package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTurnsAreTakenOnlyOnASimulatedClock(t *testing.T) {
	if isSimulated() {
		t.Error("the real clock is taken for a simulated one")
	}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		TakeTurn(time.Hour)
		if waited := time.Since(began); waited != time.Hour {
			t.Errorf("it waited for %s, want an hour", waited)
		}
	})
}
