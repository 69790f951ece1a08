// Package docs holds the pages that "kstar doc" shows. Their names and their text may change in any release.
package docs

import "embed"

// Pages are those for users, less the reference, which is made from the declarations of the builtins.
//
//go:embed cli.md compatibility.md editors.md embedding.md from-kubectl.md guarantees.md guard-rails.md installing.md
//go:embed locks.md performance.md previews.md rbac.md scripts.md terminal.md testing-runbooks.md
var Pages embed.FS
