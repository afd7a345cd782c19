package mem

import (
	"errors"
	"math"
	"slices"
	"testing"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"256M": 256 << 20, "256MiB": 256 << 20, "256mb": 256 << 20, "2G": 2 << 30, "1.5g": 3 << 29, "100b": 100,
		"64": 64 << 10, "0": 0, "1T": 1 << 40, "16 MiB": 16 << 20, "100%": Available(),
	} {
		if got, err := ParseSize(text); err != nil || got != want && (text != "100%" || want-got > 1) {
			t.Errorf("%q: %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "M", "-1M", "1X", "1Mi", "1.2.3K", "1e3", "9E", "1bb", "NaN"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q was taken for %d", text, got)
		}
	}
}

func FuzzParseSize(f *testing.F) {
	for _, seed := range []string{"256M", "1.5GiB", "25%", "100b", "7"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := ParseSize(text)
		if err != nil || size > 1<<62 {
			return
		}
		again, err := ParseSize(FormatSize(size))
		if size < 0 || err != nil || max(again-size, size-again) > size/16 {
			t.Errorf("%q is %d, shown as %q, which is %d: %v", text, size, FormatSize(size), again, err)
		}
	})
}

func TestScopeKeepsToItsBudget(t *testing.T) {
	const unit = 64 << 10
	a := NewRoot(4 * unit)
	defer a.Close()
	release, err := a.Charge("codec", unit)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := a.Alloc("rows", 3*unit)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := a.Alloc("more", 1); !errors.Is(err, ErrBudget) {
		t.Errorf("past the budget: %v", err)
	}
	rows[unit-1] = 7
	rows = a.Shrink(rows, unit)
	if want := []Use{{"codec", unit}, {"rows", unit}}; !slices.Equal(a.Uses(), want) || rows[unit-1] != 7 {
		t.Errorf("after shrinking: %v, last byte %d", a.Uses(), rows[unit-1])
	}
	for range 2 {
		a.Free(rows)
		release()
	}
	if a.Left() != a.Budget() {
		t.Errorf("%d of %d left after freeing twice", a.Left(), a.Budget())
	}
}

func TestARequestPastTheMarkWaitsForItsCall(t *testing.T) {
	root, calls := NewRoot(1000), 0
	root.OnPassing(500, func() { calls++ })
	child := root.Child("child", 800)
	for _, step := range []struct {
		size  int64
		calls int
	}{{500, 0}, {1, 1}, {10, 2}, {900, 2}} { // the last is refused
		_, _ = child.Charge("test", step.size)
		if calls != step.calls {
			t.Fatalf("%d calls after %d more bytes, want %d", calls, step.size, step.calls)
		}
	}
}

func TestImpossibleSizesLeaveTheBudgetAlone(t *testing.T) {
	a := NewRoot(1 << 20)
	for _, n := range []int{-1, math.MaxInt} {
		if _, err := a.Alloc("rows", n); !errors.Is(err, ErrBudget) {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
	if _, err := a.Charge("rows", -1); err != nil || a.Left() != 1<<20 {
		t.Errorf("%d bytes left, and %v", a.Left(), err)
	}
}

func TestNeedsHoldOnPagesOf64KiB(t *testing.T) {
	defer func(was int) { systemPage = was }(systemPage)
	systemPage = 64 << 10
	scope := NewRoot(9 * PageSize)
	defer scope.Close()
	b, err := scope.Alloc("rows", 9*PageSize)
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range []int{8 * PageSize, 5 * PageSize, PageSize} {
		b[n-1] = 1
		if b = scope.Shrink(b, n); b[n-1] != 1 || scope.Used() != int64(n) {
			t.Errorf("shrunk to %d bytes, the last is %d and %d are charged", n, b[n-1], scope.Used())
		}
	}
}
