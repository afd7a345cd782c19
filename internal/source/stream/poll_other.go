//go:build !unix

package stream

func readable(_, _ int) bool { return true }
