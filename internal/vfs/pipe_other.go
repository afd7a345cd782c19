//go:build !linux

package vfs

// WidenPipe does nothing: only Linux lets a process size a pipe.
func WidenPipe(int) {}

// MakeRoomInPipe does nothing either.
func MakeRoomInPipe(int) {}
