package testkit

import "os"

// Seeds returns how many random cases a test is to try: few for a plain go test, and all if KSTAR_TEST_ALL_SEEDS is
// set, as it is by make test and make e2e.
func Seeds[T ~int | ~uint64](few, all T) T {
	if os.Getenv("KSTAR_TEST_ALL_SEEDS") != "" {
		return all
	}
	return few
}
