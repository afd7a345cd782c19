package serial

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/xsort/xsort/bench/internal/proc"
	"github.com/xsort/xsort/bench/internal/serial/probe"
)

// The program burns by the CPU clock, so a busy machine does not change the figures.
func TestProbeFindsKnownSections(t *testing.T) {
	checkout, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	tools := proc.Tools(t.TempDir())
	known := map[string]string{filepath.Join(checkout, "cmd/known/main.go"): "testdata/known/main.go"}
	if err := build(t.Context(), checkout, string(tools), known, "./cmd/known"); err != nil {
		t.Fatal(err)
	}
	if err := proc.GoBuild(t.Context(), "../..", string(tools), "./cmd/launch"); err != nil {
		t.Fatal(err)
	}
	usage, err := tools.Run(t.Context(), proc.Pipeline{Stages: [][]string{{"known"}}})
	if err != nil {
		t.Fatal(err)
	}
	profile, err := ProfileOf([]proc.Usage{usage})
	if err != nil {
		t.Fatal(err)
	}
	// Every wrong attribution would move at least 20 ms out of a kind, or 30 ms into one.
	const slack = 29 * time.Millisecond
	for kind, milliseconds := range map[probe.Kind]int{probe.Phase: 40, probe.Lock: 80, probe.Turn: 120, probe.Striped: 40} {
		got, want := time.Duration(profile.Share(kind)*float64(profile.Total)), time.Duration(milliseconds)*time.Millisecond
		if got < want || got > want+slack {
			t.Errorf("%s: got %v, want %v: %+v", kind, got, want, profile)
		}
	}
}
