package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// Cgroup is a control group of our own making, beneath the one that we run in.
type Cgroup struct {
	dir string
	v2  bool
}

// LimitMemory makes a group whose processes, with their page cache, may hold limit bytes and no swap.
func LimitMemory(limit int64) (*Cgroup, error) {
	g, err := newCgroup("memory", "memory")
	if err != nil {
		return nil, err
	}
	memory, swap := "memory.limit_in_bytes", "memory.swappiness"
	if g.v2 {
		memory, swap = "memory.max", "memory.swap.max"
	}
	_ = g.set(swap, 0) // missing where the kernel has no swap
	return g.orRemoved(g.set(memory, limit))
}

// LimitDisk makes a group that reads and writes the disk under dir at rate bytes a second.
// Under cgroup v1 the kernel does not slow writes that pass through the page cache.
func LimitDisk(dir string, rate int64) (*Cgroup, error) {
	disk, err := diskOf(dir)
	if err != nil {
		return nil, err
	}
	g, err := newCgroup("blkio", "io")
	if err != nil {
		return nil, err
	}
	if g.v2 {
		return g.orRemoved(g.set("io.max", fmt.Sprintf("%s rbps=%d wbps=%[2]d", disk, rate)))
	}
	limit := fmt.Sprint(disk, " ", rate)
	return g.orRemoved(errors.Join(g.set("blkio.throttle.read_bps_device", limit), g.set("blkio.throttle.write_bps_device", limit)))
}

// Killed reports whether the kernel has killed a process of the group for want of memory.
func (g *Cgroup) Killed() bool {
	return number(g.file("memory.oom_control"), "oom_kill")+number(g.file("memory.events"), "oom_kill") > 0
}

// Remove deletes the group, once the kernel has let go of its last process.
func (g *Cgroup) Remove() (err error) {
	for range 200 {
		if err = os.Remove(g.dir); !errors.Is(err, syscall.EBUSY) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func (g *Cgroup) orRemoved(err error) (*Cgroup, error) {
	if err != nil {
		return nil, errors.Join(err, g.Remove())
	}
	return g, nil
}

func (g *Cgroup) file(name string) string { return filepath.Join(g.dir, name) }

func (g *Cgroup) set(name string, value any) error {
	return os.WriteFile(g.file(name), fmt.Append(nil, value), 0)
}

// newCgroup takes the controller's names under cgroup v1 and v2.
func newCgroup(v1, v2 string) (*Cgroup, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	parent := ownCgroup(string(membership), v1)
	if parent.v2 {
		if err := parent.delegate(v2); err != nil {
			return nil, fmt.Errorf("%w (try under systemd-run --user --scope -p Delegate=yes)", err)
		}
	}
	dir, err := os.MkdirTemp(parent.dir, "xsort-bench-")
	return &Cgroup{dir, parent.v2}, err
}

// runnerLeaf holds this process under cgroup v2, where a group with limited children may have no processes itself.
const runnerLeaf = "xsort-bench"

func ownCgroup(membership, v1Controller string) *Cgroup {
	own := &Cgroup{cgroupRoot, true}
	for line := range strings.Lines(membership) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(line, ":")
		if slices.Contains(strings.Split(controllers, ","), v1Controller) {
			return &Cgroup{filepath.Join(cgroupRoot, controllers, path), false}
		}
		if controllers == "" {
			own.dir = filepath.Join(cgroupRoot, strings.TrimSuffix(path, "/"+runnerLeaf))
		}
	}
	return own
}

// delegate lets the children of a v2 group use the controller.
func (g *Cgroup) delegate(controller string) error {
	enable := func() error { return g.set("cgroup.subtree_control", "+"+controller) }
	if err := enable(); !errors.Is(err, syscall.EBUSY) {
		return err
	}
	leaf := &Cgroup{g.file(runnerLeaf), true}
	if err := os.MkdirAll(leaf.dir, 0o755); err != nil {
		return err
	}
	if err := errors.Join(leaf.set("cgroup.procs", 0), enable()); err != nil {
		return errors.Join(err, g.set("cgroup.procs", 0), leaf.Remove())
	}
	return nil
}

// diskOf gives the MAJOR:MINOR of the whole disk that holds dir.
func diskOf(dir string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return "", err
	}
	device := fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	if _, err := os.Stat(device + "/partition"); err == nil {
		device += "/.."
	}
	disk, err := os.ReadFile(device + "/dev")
	return strings.TrimSpace(string(disk)), err
}
