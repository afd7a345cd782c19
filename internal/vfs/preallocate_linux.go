package vfs

import "golang.org/x/sys/unix"

// Preallocate sets disk blocks aside for a stretch of f without changing its size, and reports whether that is worth
// doing there. On ext4 it saves about a quarter of the cost of writing; on others it can turn off compression.
func Preallocate(f File, offset, n int64) bool {
	var info unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &info) != nil || uint32(info.Type) != unix.EXT4_SUPER_MAGIC {
		return false
	}
	if free := int64(info.Bavail) * int64(info.Bsize); free < 16*n { //nolint:unconvert // the types differ between systems
		return false // what is left belongs to whoever has data for it
	}
	return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, n) == nil
}

// ReleaseTail gives back the blocks that Preallocate set aside past the end of f, which has the given size.
func ReleaseTail(f File, size int64) {
	_ = unix.Ftruncate(int(f.Fd()), size) // the content is the same either way
}
