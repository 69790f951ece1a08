// Package adopters tests the package remotecommand beneath real projects that call client-go's executor.
//
// Each folder here is a module that depends on kstar and on one such project, at the versions which that project has.
// So none of them is in go.work. Each is a program that runs one command through its project. The test builds that with
// a temporary copy of the project, in which it has swapped the import.
package adopters
