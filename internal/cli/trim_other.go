//go:build !linux

package cli

func trimCode() {}
