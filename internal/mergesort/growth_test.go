package mergesort

import "testing"

func TestRunsGrowWithInputOfUnknownSize(t *testing.T) {
	s, err := New(t.Context(), Config{Memory: 64 << 20, Workers: 2})
	must(t, err)
	defer s.Close()
	must(t, addOneByOne(nil, s, noise(300_000, 100)))
	if runs := s.made.Load(); runs > 40 {
		t.Errorf("30 MB made %d runs", runs)
	}
}
