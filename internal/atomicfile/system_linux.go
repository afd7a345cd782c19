package atomicfile

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/xsort/xsort/internal/vfs"
)

// syncFileSystem syncs all of the one that holds the file.
func syncFileSystem(file vfs.File) error { return unix.Syncfs(int(file.Fd())) }

// pinned returns what keeps a file's name in place, if anything. A file that a container was given is often a mount.
func pinned(path string) string {
	var info unix.Statx_t
	switch err := unix.Statx(unix.AT_FDCWD, path, 0, 0, &info); {
	case err != nil:
	case info.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0:
		return "it is a mount point"
	case info.Attributes&unix.STATX_ATTR_APPEND != 0:
		return "it is append-only"
	}
	return ""
}

const (
	posixACL = "system.posix_acl_access"
	nfs4ACL  = "system.nfs4_acl"
)

// inheritAttributes gives file the extended attributes of the one at path, in place of its directory's default ACL.
// To lose an ACL is an error: the mode's group bits are its mask, and would go to the owning group.
func inheritAttributes(file vfs.File, path string) error {
	fd := int(file.Fd())
	if _, err := unix.Fgetxattr(fd, posixACL, nil); err == nil {
		if err := unix.Fremovexattr(fd, posixACL); err != nil {
			return fmt.Errorf("it would get its directory's ACL: %w", err)
		}
	}
	list, err := readAttribute(func(buf []byte) (int, error) { return unix.Listxattr(path, buf) })
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("its attributes cannot be listed: %w", err)
	}
	for name := range strings.SplitSeq(string(list), "\x00") {
		switch name {
		case "", "security.capability", "security.ima", "security.evm": // these vouch for the old content
			continue
		}
		value, err := readAttribute(func(buf []byte) (int, error) { return unix.Getxattr(path, name, buf) })
		if err == nil {
			err = unix.Fsetxattr(fd, name, value, 0)
		}
		if err != nil && (name == posixACL || name == nfs4ACL) {
			return fmt.Errorf("its ACL cannot be kept: %w", err)
		}
	}
	return nil
}

// readAttribute calls read for the size, and then for the bytes.
func readAttribute(read func(buf []byte) (int, error)) ([]byte, error) {
	size, err := read(nil)
	if size == 0 || err != nil {
		return nil, err
	}
	buf := make([]byte, size)
	if size, err = read(buf); err != nil {
		return nil, err
	}
	return buf[:size], nil
}
