// Package stdlib holds the Starlark files that scripts load from @std.
package stdlib

import "embed"

// Files are the modules, without their tests.
//
//go:embed job.star node.star rollout.star triage.star
var Files embed.FS
