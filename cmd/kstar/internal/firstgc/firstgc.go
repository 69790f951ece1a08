// Package firstgc puts off the first collection of garbage, so that a short command ends without any. Most of the heap
// is then the tables of Kubernetes' types, and marking them takes a third of the command's time.
//
// It acts when it is imported. In main it would be too late, as the initialisation of packages is enough to start a
// collection. Go initialises them in the order of their paths, as far as their imports allow, so this one comes early.
package firstgc

import (
	"os"
	"runtime"
	"runtime/debug"
)

func init() {
	const percent = 250 // of the least heap, which is 4 MiB
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(percent)
		runtime.AddCleanup(new(*int), func(usual int) { debug.SetGCPercent(usual) }, usual)
	}
}
