package proc

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestRun(t *testing.T) {
	tools := Tools(t.TempDir())
	if out, err := exec.Command("go", "build", "-o", tools.Path("launch"), "../../cmd/launch").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	// dd's buffer is its memory. Ours, which is large too, must not show in the next stage's peak.
	ballast := []byte(strings.Repeat("x", 100<<20))
	out := filepath.Join(t.TempDir(), "out")
	usage, err := tools.Run(t.Context(), Pipeline{Stages: Stages("dd if=/dev/zero bs=50M count=1 | wc -c"), Stdout: out})
	if printed, _ := os.ReadFile(out); err != nil || string(printed) != "52428800\n" {
		t.Fatalf("printed %q, %v", printed, err)
	}
	if usage.Peaks[0] < 50<<20 || usage.Peaks[0] > 60<<20 || usage.Peaks[1] > 10<<20 {
		t.Errorf("peaks of %v beside our own %d", usage.Peaks, len(ballast))
	}

	if _, err := tools.Run(t.Context(), Pipeline{Stages: Stages("false | cat")}); err == nil || !strings.Contains(err.Error(), "exit 1") {
		t.Errorf("a failed first stage gave %v", err)
	}
	sleep := Pipeline{Stages: Stages("sleep 60"), Timeout: 50 * time.Millisecond}
	if _, err := tools.Run(t.Context(), sleep); err == nil || !strings.Contains(err.Error(), "took over") {
		t.Errorf("a timeout gave %v", err)
	}
	sleep.Timeout, sleep.Watch = 0, func([]int) bool { return false }
	if _, err := tools.Run(t.Context(), sleep); !errors.Is(err, ErrStopped) {
		t.Errorf("a stop gave %v", err)
	}
}

func TestOwnCgroup(t *testing.T) {
	for membership, want := range map[string]Cgroup{
		"5:cpu,cpuacct:/\n4:memory:/a/b\n0::/c\n": {"/sys/fs/cgroup/memory/a/b", false},
		"0::/user.slice/run.scope\n":              {"/sys/fs/cgroup/user.slice/run.scope", true},
		"0::/run.scope/xsort-bench\n":             {"/sys/fs/cgroup/run.scope", true},
	} {
		if got := ownCgroup(membership, "memory"); *got != want {
			t.Errorf("%q gave %v", membership, got)
		}
	}
}
