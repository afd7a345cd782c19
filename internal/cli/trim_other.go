//go:build !linux

package cli

func fileMappings() []mapping { return nil }

func (mapping) cut(uintptr) {}
func (mapping) drop()       {}
