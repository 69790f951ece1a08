// Package bench times kstar beside kubectl and a plain client-go program, on a real cluster. Run it with make bench.
//
// It is written as tests, which fail if a program does not do its job, and never for being slow.
package bench
