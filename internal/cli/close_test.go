package cli

import (
	"io/fs"
	"syscall"
	"testing"
)

// overQuota is stdout on NFS, which takes every write and fails when it is closed.
type overQuota struct{}

func (overQuota) Close() error {
	return &fs.PathError{Op: "close", Path: "/dev/stdout", Err: syscall.EDQUOT}
}

func TestAnErrorFromClosingStdoutIsReported(t *testing.T) {
	if err := closeStdout(overQuota{}); err == nil || err.Error() != "stdout: cannot write: "+syscall.EDQUOT.Error() {
		t.Errorf("got %v", err)
	}
}
