//go:build faults

package cli

// The tests build the commands with this tag, to fail or kill them at a chosen call.

import (
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/vfs"
	"github.com/xsort/xsort/internal/vfs/faultfs"
)

// injectsFaults spares thousands of tiny runs the time that a small cap costs at the start.
const injectsFaults = true

func fileSystem() vfs.FS { return faultfs.FromEnvironment() }

func audit(env *job.Env) {
	env.Temp.Close()
	env.FS.(watchingFS).FS.(*faultfs.FS).Audit(env.Stderr, env.Memory)
}
