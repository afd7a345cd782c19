//go:build !linux

package cli

func trimCode() (drop func()) { return func() {} }
