//go:build !unix

package source

func readable(_, _ int) bool { return true }
