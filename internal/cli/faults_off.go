//go:build !faults

package cli

import (
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/vfs"
)

const injectsFaults = false

func fileSystem() vfs.FS { return vfs.OS{} }

func audit(*job.Env) {}
