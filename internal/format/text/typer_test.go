package text

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/row"
)

func TestTyperAgreesWithItsProjector(t *testing.T) {
	long := strings.Repeat("long", 80)
	kinds := []struct {
		storage string
		usual   string
		others  []string
	}{
		{"int64", "-17", []string{"9223372036854775807", "1e3", `"5"`, " 7", "x"}},
		{"decimal(9,2)", "12.50", []string{"3", "0.1", "1.500", "1.005"}},
		{"date", "2024-02-29", []string{"1969-12-31", "20240101", "2023-02-29"}},
		{"text", "word", []string{`"a,""b"""`, `""`, "\"x\r\ny\"", "é", long, "\xff"}},
		{"float64", "0.25", []string{"nan", "1e300"}},
		{"bool", "true", []string{"0"}},
	}
	random, fast, all := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range 300 {
		schema, projection := Schema{Dialect: CSV()}, Projection{To: TypedRows()}
		schema.Nulls = row.Nulls{"NA"}[:random.IntN(2)]
		chosen := random.Perm(len(kinds))[:2+random.IntN(len(kinds)-1)]
		for _, k := range chosen {
			schema.Columns = append(schema.Columns, Column{Name: kinds[k].storage, Storage: kinds[k].storage})
		}
		for range random.IntN(2) * 3 {
			projection.Columns = append(projection.Columns, random.IntN(len(chosen)))
		}
		var rows [][]byte
		for rarity := 2 << random.IntN(12); len(rows) < BatchRows; {
			var fields []string
			for _, k := range chosen {
				values := append([]string{kinds[k].usual, "", "NA"}, kinds[k].others...)
				fields = append(fields, values[random.IntN(len(values))*(1-min(random.IntN(rarity), 1))])
			}
			rows = append(rows, []byte(strings.Join(fields, ",")+[]string{"\n", "\r\n"}[random.IntN(2)]))
		}
		ps, err := NewProjectors(schema, projection, 1)
		if err != nil {
			t.Fatal(err)
		}
		typer := newTyper(ps.ForWorker())
		for all += len(rows); len(rows) > 0; {
			made := typer.project(nil, rows, make([]byte, projectedBatch), ps.copies, ps.overhead)
			for i, got := range made {
				if want, err := ps.shared.Append(nil, rows[i]); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%q became %q, and alone %q with %v", rows[i], got, want, err)
				}
			}
			fast, rows = fast+len(made), rows[min(len(made)+10, len(rows)):]
		}
	}
	if fast < all/4 {
		t.Errorf("it took only %d of %d rows", fast, all)
	}
}
