package vfs

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"sync"
)

const (
	private       = 0o600
	plentyOfFiles = 1 << 16
)

// TempPrefix starts the name of a temporary file, on a system that has no unnamed ones.
const TempPrefix = "xsort-temp-"

// CreateTemp opens a new file in dir that only its owner can read and that does not outlive the process.
func CreateTemp(fsys FS, dir string) (File, error) {
	f, err := fsys.CreateUnnamed(dir, private)
	if errors.Is(err, errors.ErrUnsupported) {
		return createDoomed(fsys, dir)
	}
	return f, err
}

func randomName(dir string) string {
	return filepath.Join(dir, TempPrefix+strconv.FormatUint(rand.Uint64(), 36))
}

// naming is held while a temporary file has a name.
var naming sync.Mutex

// AbandonTemp waits until no temporary file has a name, and blocks CreateTemp from giving another one.
// It is for a process that is about to die by a signal.
func AbandonTemp() { naming.Lock() }

// Cause returns the system's own error from inside err, for a message that names the file itself.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
