//go:build unix

package restart

import (
	"os"
	"syscall"
)

func exec() {
	if program, err := os.Executable(); err == nil {
		_ = syscall.Exec(program, os.Args, os.Environ()) // if it fails, the job runs as it is
	}
}
