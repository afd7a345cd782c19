//go:build !purego

package text

// vector says whether the assembly routines run, and every arm64 has NEON. Tests clear it to try the portable twins.
var vector = true
