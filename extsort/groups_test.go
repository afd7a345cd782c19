package extsort_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/extsort/sortkey"
)

type visit struct {
	Site      string
	Day, Line int64
}

func siteKey(key []byte, v visit) []byte  { return sortkey.AppendString(key, v.Site) }
func visitKey(key []byte, v visit) []byte { return sortkey.AppendInt(siteKey(key, v), v.Day) }

// randomVisits has groups of one, and one group that is larger than the least memory.
func randomVisits(n int) (visits []visit) {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	for line := range int64(n) {
		v := visit{"5" + strings.Repeat("x", 40), random.Int64N(2), line}
		if random.IntN(3) == 0 {
			v = visit{strings.TrimLeft(fmt.Sprint(random.IntN(1+random.IntN(5000))), "0"), random.Int64N(9) - 4, line}
		}
		visits = append(visits, v)
	}
	return visits
}

// modelGroups groups by site, or else by site and day.
func modelGroups(visits []visit, bySite bool) (groups [][]visit) {
	sorted := slices.SortedStableFunc(slices.Values(visits), func(a, b visit) int {
		return cmp.Or(strings.Compare(a.Site, b.Site), cmp.Compare(a.Day, b.Day))
	})
	for i, v := range sorted {
		if i == 0 || v.Site != sorted[i-1].Site || !bySite && v.Day != sorted[i-1].Day {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], v)
	}
	return groups
}

// A visitSort has the methods of Values, so that the same tests can run on byte pairs.
type visitSort interface {
	Add(visit) error
	Groups(by func([]byte, visit) []byte) iter.Seq2[visit, iter.Seq[visit]]
	Distinct(by func([]byte, visit) []byte) iter.Seq[visit]
	Err() error
	Close()
}

// A pairSort keeps each visit under its line, which is the payload.
type pairSort struct {
	*extsort.Sorter
	t      *testing.T
	visits map[string]visit
}

func (p pairSort) Add(v visit) error {
	p.visits[fmt.Sprint(v.Line)] = v
	return p.Sorter.Add(visitKey(nil, v), fmt.Append(nil, v.Line))
}

func (p pairSort) by(by func([]byte, visit) []byte) func(dst, key, payload []byte) []byte {
	if by == nil {
		return nil
	}
	return func(dst, _, payload []byte) []byte { return by(dst, p.visits[string(payload)]) }
}

func (p pairSort) decoded(rows iter.Seq2[[]byte, []byte], wantPrefix []byte) iter.Seq[visit] {
	return func(yield func(visit) bool) {
		for key, payload := range rows {
			v := p.visits[string(payload)]
			if !bytes.Equal(key, visitKey(nil, v)) || !bytes.HasPrefix(key, wantPrefix) {
				p.t.Fatalf("%v has the key %q in the group %q", v, key, wantPrefix)
			}
			if !yield(v) {
				return
			}
		}
	}
}

// Groups gives no first value, but for the site in the group's key.
func (p pairSort) Groups(by func([]byte, visit) []byte) iter.Seq2[visit, iter.Seq[visit]] {
	return func(yield func(visit, iter.Seq[visit]) bool) {
		for key, rows := range p.Sorter.Groups(p.by(by)) {
			site, _, _ := sortkey.CutBytes(nil, key)
			if !yield(visit{Site: string(site)}, p.decoded(rows, key)) {
				return
			}
		}
	}
}

func (p pairSort) Distinct(by func([]byte, visit) []byte) iter.Seq[visit] {
	return p.decoded(p.Sorter.Distinct(p.by(by)), nil)
}

type sortStarter func(context.Context, extsort.Config, []visit) visitSort

func onPairsAndValues(t *testing.T, test func(*testing.T, sortStarter)) {
	for _, kind := range []string{"pairs", "values"} {
		t.Run(kind, func(t *testing.T) {
			test(t, func(ctx context.Context, config extsort.Config, visits []visit) (s visitSort) {
				var err error
				if kind == "values" {
					s, err = extsort.NewValues(ctx, config, visitKey)
				} else {
					pairs := pairSort{t: t, visits: map[string]visit{}}
					pairs.Sorter, err = extsort.New(ctx, config)
					s = pairs
				}
				must(t, err)
				t.Cleanup(s.Close)
				for _, v := range visits {
					must(t, s.Add(v))
				}
				return s
			})
		})
	}
}

func TestGroupsAndDistinctMatchTheModel(t *testing.T) {
	onPairsAndValues(t, func(t *testing.T, start sortStarter) {
		for _, c := range []struct {
			rows   int
			memory int64
			spills bool
		}{{0, 0, false}, {1, 0, false}, {5000, 0, false}, {40_000, extsort.MinMemory, true}} {
			visits, spilled := randomVisits(c.rows), make(chan struct{}, 1)
			config := extsort.Config{Memory: c.memory, Workers: 2, OnEvent: func(e extsort.Event) {
				if e.Kind == extsort.RunSpilled {
					select {
					case spilled <- struct{}{}:
					default:
					}
				}
			}}
			for _, by := range []func([]byte, visit) []byte{nil, siteKey} {
				want := modelGroups(visits, by != nil)
				checkGroups(t, start(t.Context(), config, visits), by, want, func(int) int { return c.rows })
				checkGroups(t, start(t.Context(), config, visits), by, want, func(group int) int { return group % 3 })

				var firsts []visit
				for _, group := range want {
					firsts = append(firsts, group[0])
				}
				s := start(t.Context(), config, visits)
				if got := slices.Collect(s.Distinct(by)); !slices.Equal(got, firsts) || s.Err() != nil {
					t.Errorf("%+v: %d distinct rows for %d groups, or others; %v", c, len(got), len(want), s.Err())
				}
			}
			if c.spills != (len(spilled) > 0) {
				t.Errorf("%+v: spilling is not as meant", c)
			}
		}
	})
}

// checkGroups takes no more of each group than take says.
func checkGroups(t *testing.T, s visitSort, by func([]byte, visit) []byte, want [][]visit, take func(group int) int) {
	t.Helper()
	n := 0
	for first, values := range s.Groups(by) {
		var got []visit
		if take(n) > 0 {
			for v := range values {
				if got = append(got, v); len(got) == take(n) {
					break
				}
			}
		}
		_, isPairs := s.(pairSort)
		if n == len(want) || first.Site != want[n][0].Site || !isPairs && first != want[n][0] || !slices.Equal(got, want[n][:min(take(n), len(want[n]))]) {
			t.Fatalf("group %d of %d is wrong: it starts with %v and gave %d rows", n, len(want), first, len(got))
		}
		n++
	}
	if must(t, s.Err()); n != len(want) {
		t.Errorf("%d groups, want %d", n, len(want))
	}
}

func TestGroupKeysThatDoNotAscendAreAnError(t *testing.T) {
	onPairsAndValues(t, func(t *testing.T, start sortStarter) {
		s := start(t.Context(), extsort.Config{}, []visit{{"a", 1, 0}, {"a", 2, 1}, {"b", 1, 2}})
		got := slices.Collect(s.Distinct(func(key []byte, v visit) []byte { return sortkey.AppendInt(key, v.Day) }))
		if len(got) != 2 || s.Err() == nil || !strings.Contains(s.Err().Error(), "ascend") {
			t.Errorf("got %v, %v", got, s.Err())
		}
	})
}

func TestEmptyGroupKeyMakesOneGroup(t *testing.T) {
	onPairsAndValues(t, func(t *testing.T, start sortStarter) {
		s := start(t.Context(), extsort.Config{}, randomVisits(100))
		if got := slices.Collect(s.Distinct(noKey)); len(got) != 1 || s.Err() != nil {
			t.Errorf("got %v, %v", got, s.Err())
		}
	})
}

func TestGroupPanicsWhenRangedOverTwiceOrLate(t *testing.T) {
	onPairsAndValues(t, func(t *testing.T, start sortStarter) {
		requirePanic := func(when string, values iter.Seq[visit]) {
			defer func() {
				if !strings.Contains(fmt.Sprint(recover()), "only once") {
					t.Errorf("no panic %s", when)
				}
			}()
			_ = slices.Collect(values)
		}
		var earlier iter.Seq[visit]
		for first, values := range start(t.Context(), extsort.Config{}, []visit{{"a", 0, 0}, {"b", 0, 1}, {"c", 0, 2}}).Groups(nil) {
			if first.Site == "b" {
				requirePanic("in the next group", earlier)
				_ = slices.Collect(values)
				requirePanic("the second time", values)
			}
			earlier = values
		}
		requirePanic("after the loop", earlier)
	})
}

func TestGroupThatIsCutShortSetsErr(t *testing.T) {
	onPairsAndValues(t, func(t *testing.T, start sortStarter) {
		visits := randomVisits(40_000)
		for _, closes := range []bool{false, true} {
			ctx, cancel := context.WithCancel(t.Context())
			s, rows := start(ctx, extsort.Config{Memory: extsort.MinMemory}, visits), 0
			for _, values := range s.Groups(siteKey) {
				for range values {
					if rows++; rows == 100 && closes {
						s.Close()
					} else if rows == 100 {
						cancel()
					}
				}
			}
			cancel()
			if rows == len(visits) || s.Err() == nil || !closes && !errors.Is(s.Err(), context.Canceled) {
				t.Errorf("closing %v: %d rows, %v", closes, rows, s.Err())
			}
		}
	})
}

func TestClosingBetweenGroupsSetsErr(t *testing.T) {
	onPairsAndValues(t, func(t *testing.T, start sortStarter) {
		want := []visit{{"a", 0, 0}, {"b", 0, 1}, {"c", 0, 2}}
		s := start(t.Context(), extsort.Config{}, want)
		var got []visit
		for _, values := range s.Groups(nil) {
			got = slices.AppendSeq(got, values)
			s.Close()
		}
		if len(got) == len(want) || !slices.Equal(got, want[:len(got)]) || s.Err() == nil {
			t.Errorf("got %v, %v", got, s.Err())
		}
	})
}

func TestOnlyValuesThatAreTakenAreDecoded(t *testing.T) {
	var decoded []string
	errBad := errors.New("bad value")
	words, err := extsort.NewValuesWithCodec(t.Context(), extsort.Config{}, func(key []byte, word string) []byte { return append(key, word[0]) },
		extsort.ValueCodec[string]{
			Append: func(dst []byte, word string) ([]byte, error) { return append(dst, word...), nil },
			Decode: func(data []byte) (string, error) {
				if decoded = append(decoded, string(data)); data[0] == 'c' {
					return "", errBad
				}
				return string(data), nil
			},
		})
	must(t, err)
	defer words.Close()
	for _, word := range strings.Fields("b1 a1 c1 a2 b2 d1") {
		must(t, words.Add(word))
	}
	decoded = nil
	got := [][]string{slices.Collect(words.Distinct(nil)), decoded}
	if !reflect.DeepEqual(got, [][]string{{"a1", "b1"}, {"a1", "b1", "c1"}}) || !errors.Is(words.Err(), errBad) {
		t.Errorf("got %v, %v", got, words.Err())
	}
}
