package coverage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var storesStates = Policy{Combines: true, WritesStates: true}

// ledgerOf returns the ledger of a job whose inputs are some records, and then one file of rows.
func ledgerOf(t testing.TB, policy Policy, records [][]byte, rows ...string) *Ledger {
	t.Helper()
	l := &Ledger{Policy: policy}
	l.Begin(append(slices.Repeat([]string{"states"}, len(records)), "rows"))
	for i, record := range records {
		if err := l.AddRecord(i, true, record); err != nil {
			t.Fatal(err)
		}
	}
	l.KeepDigests(true)
	for _, row := range rows {
		l.AddRows(len(records), [][]byte{[]byte(row)})
	}
	return l
}

func recordOf(t testing.TB, l *Ledger) []byte {
	t.Helper()
	record, err := l.Record(true)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

// A stored is a record, and the model's account of it: how often it has each row of each night.
type stored struct {
	record []byte
	counts [nights][rowsPerNight]int
}

const nights, rowsPerNight = 4, 6

// shardOf stores shard j of n of a night, in which each row is one byte.
func shardOf(t testing.TB, night, j, n int) (s stored) {
	span := Span{Share(rowsPerNight, j-1, n), Share(rowsPerNight, j, n)}
	var rows []string
	for row := span.From; row < span.To; row++ {
		rows = append(rows, fmt.Sprintln(night, row))
		s.counts[night][row]++
	}
	l := ledgerOf(t, storesStates, nil, rows...)
	l.SetPiece(Division{ID: uint64(night + 1), Size: rowsPerNight, Pieces: n}, span)
	l.SetRows(int64(len(rows)))
	s.record = recordOf(t, l)
	return s
}

// Shards of any sizes are merged in random steps. Each step is refused exactly if it would count a row twice,
// and a final result exactly if it has only some rows of a night.
func TestAgreesWithCounting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	verdicts := map[string]int{}
	for range 300 {
		var pool []stored
		for night := range nights {
			n := 1 + r.IntN(3)
			for j := 1; j <= n; j++ {
				pool = append(pool, shardOf(t, night, j, n))
			}
			pool = append(pool, shardOf(t, night, 1+r.IntN(rowsPerNight), rowsPerNight))
		}
		for range 20 {
			var merged stored
			var records [][]byte
			for range 2 + r.IntN(2) {
				s := pool[r.IntN(len(pool))]
				records = append(records, s.record)
				for i := range nights * rowsPerNight {
					merged.counts[i%nights][i/nights] += s.counts[i%nights][i/nights]
				}
			}
			var repeats, lacks bool
			for _, night := range merged.counts {
				most, least := slices.Max(night[:]), slices.Min(night[:])
				repeats, lacks = repeats || most > 1, lacks || most > 0 && least == 0
			}
			l := ledgerOf(t, storesStates, records)
			if err := l.CheckRepeats(); (err != nil) != repeats {
				t.Fatalf("%v: %v", merged.counts, err)
			}
			verdicts[fmt.Sprint(repeats, lacks && !repeats)]++
			if repeats {
				continue
			}
			if err := ledgerOf(t, Policy{Combines: true}, records).CheckMissing(false); (err != nil) != lacks {
				t.Fatalf("%v: %v", merged.counts, err)
			}
			merged.record = recordOf(t, l)
			pool = append(pool, merged)
		}
	}
	if len(verdicts) != 3 {
		t.Errorf("not every verdict was tried: %v", verdicts)
	}
}

func TestTenYearsOfNights(t *testing.T) {
	const days = 3653
	var history []byte
	for day := range days {
		history = recordOf(t, ledgerOf(t, storesStates, [][]byte{history}, fmt.Sprintln(day)))
	}
	if len(history) > 9*days+16 {
		t.Errorf("the record takes %d bytes", len(history))
	}
	for row, repeats := range map[string]bool{"0\r\n": true, "3652": true, "3653\n": false} {
		if err := ledgerOf(t, storesStates, [][]byte{history}, row).CheckRepeats(); (err != nil) != repeats {
			t.Errorf("%q: %v", row, err)
		}
	}
}

func TestPiecesOfPiecesStayReadable(t *testing.T) {
	record := recordOf(t, ledgerOf(t, storesStates, nil, "row"))
	for id := range uint64(100) {
		l := ledgerOf(t, storesStates, [][]byte{record})
		l.SetPiece(Division{ID: id, Size: 2, Pieces: 2, ByKey: true}, Span{0, 1})
		record = recordOf(t, l)
	}
	if ledgerOf(t, storesStates, [][]byte{record}, "row").CheckRepeats() == nil {
		t.Error("the row is forgotten")
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(shardOf(f, 1, 2, 3).record, shardOf(f, 1, 1, 2).record)
	f.Add(recordOf(f, ledgerOf(f, storesStates, nil, "row")), []byte{0x80})
	f.Fuzz(func(t *testing.T, a, b []byte) {
		l := &Ledger{Policy: Policy{Combines: true}}
		l.Begin([]string{"a", "b"})
		_ = l.AddRecord(0, true, a) // a damaged one is left out
		_ = l.AddRecord(1, true, b)
		l.KeepDigests(true)
		for _, err := range []error{l.CheckRepeats(), l.CheckMissing(true)} {
			if err != nil && strings.Contains(err.Error(), "\n") {
				t.Errorf("the message is not one line: %v", err)
			}
		}
		if record := recordOf(t, l); record != nil {
			if _, err := parseRecord(record); err != nil {
				t.Errorf("what was written cannot be read: %v", err)
			}
		}
	})
}
