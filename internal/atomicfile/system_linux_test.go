package atomicfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/xsort/xsort/internal/vfs"
)

// guestACL lets the owner and user 65534 read and write, and nobody else. The layout is that of linux/posix_acl_xattr.h.
func guestACL() []byte {
	const version, nobody = 2, 1<<32 - 1
	acl := binary.LittleEndian.AppendUint32(nil, version)
	for _, entry := range []struct {
		Tag, Perm uint16
		ID        uint32
	}{{0x01, 6, nobody}, {0x02, 6, 65534}, {0x04, 0, nobody}, {0x10, 6, nobody}, {0x20, 0, nobody}} {
		acl, _ = binary.Append(acl, binary.LittleEndian, entry)
	}
	return acl
}

func setAttribute(t *testing.T, path, name string, value []byte) {
	err := unix.Setxattr(path, name, value, 0)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skipf("the file system has no %s", name)
	}
	must(t, err)
}

func attribute(path, name string) []byte {
	value, _ := readAttribute(func(buf []byte) (int, error) { return unix.Getxattr(path, name, buf) })
	return value
}

func TestAttributesAreKept(t *testing.T) {
	onBothSystems(t, func(t *testing.T, fsys vfs.FS, dir string) {
		path := dir + "/out"
		must(t, write(fsys, path, "old"))
		setAttribute(t, path, posixACL, guestACL())
		setAttribute(t, path, "user.origin", []byte("sales"))
		must(t, write(fsys, path, "new"))
		if acl, origin := attribute(path, posixACL), attribute(path, "user.origin"); !bytes.Equal(acl, guestACL()) || string(origin) != "sales" {
			t.Errorf("the ACL is %x, and the origin %q", acl, origin)
		}
	})
}

func TestOnlyANewFileGetsTheDefaultACL(t *testing.T) {
	onBothSystems(t, func(t *testing.T, fsys vfs.FS, dir string) {
		must(t, os.WriteFile(dir+"/old", nil, 0o640))
		setAttribute(t, dir, "system.posix_acl_default", guestACL())
		must(t, write(fsys, dir+"/old", "x"))
		must(t, write(fsys, dir+"/new", "x"))
		if old, made := attribute(dir+"/old", posixACL), attribute(dir+"/new", posixACL); old != nil || !bytes.Equal(made, guestACL()) {
			t.Errorf("the old file has the ACL %x, and the new one %x", old, made)
		}
	})
}
