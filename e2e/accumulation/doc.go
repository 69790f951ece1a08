// Package accumulation tests that a long run keeps nothing of the calls that have ended.
package accumulation
