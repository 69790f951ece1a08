package secret

import (
	"fmt"
	"testing"
)

func numbered(i int) string { return fmt.Sprintf("value%04d", i) }

func TestTrimForgetsNothingWithinItsLimit(t *testing.T) {
	var set Set
	for i := range 100 {
		set.Add(numbered(i))
	}
	set.Trim(set.size)
	if got := hiddenBy(&set, numbered(0)); got != everywhere {
		t.Errorf("the oldest is hidden by %q", got)
	}
}

func TestTrimForgetsTheOlderHalfAndKeepsTheClassOfTheRest(t *testing.T) {
	var set Set
	for i := range 100 {
		set.AddVariable("TOKEN", numbered(i))
	}
	set.AddVariable("TOKEN", numbered(0)) // which makes it new again
	set.Add("hunter2")
	set.Trim(set.size - 1)
	for text, want := range map[string]string{
		numbered(0): outsideTheScript, numbered(1): nowhere, numbered(40): nowhere,
		numbered(60): outsideTheScript, numbered(99): outsideTheScript, "hunter2": everywhere,
	} {
		if got := hiddenBy(&set, text); got != want {
			t.Errorf("%s is hidden by %q, want %q", text, got, want)
		}
	}
}
