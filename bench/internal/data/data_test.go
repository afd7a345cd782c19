package data

import (
	"bytes"
	"encoding/csv"
	"os"
	"testing"
)

func generate(t *testing.T, in *Input, seed uint64, scale float64) []byte {
	t.Helper()
	path, err := Store{Root: t.TempDir(), Seed: seed, Scale: scale}.Path(in)
	if err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestTablesFollowTheirSeedAndColumns(t *testing.T) {
	for _, in := range []*Input{Sales, SalesQuoted, Prices, Products, Customers, Readings, H2O, Keys, LongRows, ManyColumns(200, 1e4)} {
		content := generate(t, in, 1, 0.001)
		if !bytes.Equal(content, generate(t, in, 1, 0.001)) || bytes.Equal(content, generate(t, in, 2, 0.001)) {
			t.Errorf("%s does not follow its seed", in.Name)
		}
		rows, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
		if err != nil || len(rows) != in.Rows/1000+1 {
			t.Errorf("%s: %d rows, %v", in.Name, len(rows), err)
		}
	}
}

func TestRowsIn(t *testing.T) {
	const size = 3 << 20
	for _, in := range []*Input{Records, URLs, Sales, LongRows} {
		if got := len(generate(t, in.As(in.Name, in.RowsIn(size)), 1, 1)); got < size*19/20 || got > size*21/20 {
			t.Errorf("%s has %d bytes, not about %d", in.Name, got, size)
		}
	}
}
