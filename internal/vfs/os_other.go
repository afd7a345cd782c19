//go:build !linux

package vfs

import (
	"errors"
	"io/fs"
)

// CreateUnnamed implements FS.
func (OS) CreateUnnamed(string, fs.FileMode) (File, error) { return nil, errors.ErrUnsupported }

// Link implements FS.
func (OS) Link(File, string) error { return errors.ErrUnsupported }

// InMemory reports whether the files in dir are held in RAM.
func InMemory(string) bool { return false }
