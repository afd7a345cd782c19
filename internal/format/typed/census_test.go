package typed

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

func TestATypeThatFitsKeepsEveryNumber(t *testing.T) {
	r, fitted := rand.New(rand.NewPCG(3, 4)), 0
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	for range 5000 {
		text := pick("", "-") + pick("0", "7", "007", "127", "128", "999999999", "2147483648", "123456789012345678") +
			pick("", ".0", ".5", ".50", ".125", ".1234567890123") + pick("", "", "e2", "e-2")
		other, err := Parse(pick("int8", "int32", "int", "decimal(4,1)", "decimal(18,2)", "decimal(38,15)", "float"))
		if err != nil {
			t.Fatal(err)
		}
		var census Census
		if census.Observe(&Type{Kind: Num}, []byte(text)); !census.Fits(other) {
			continue
		}
		fitted++
		parser := NewParser(other, row.Column{}, decimal.Format{})
		field, err := parser.Append(nil, []byte(text), key.Text)
		if err != nil {
			t.Fatalf("%s in %s: %v", text, other, err)
		}
		value, _ := At(field, 0)
		printed := string(other.AppendText(nil, value))
		want, _ := new(big.Rat).SetString(text)
		if got, ok := new(big.Rat).SetString(printed); !ok || got.Cmp(want) != 0 {
			t.Fatalf("%s in %s is %s", text, other, printed)
		}
	}
	if fitted < 1000 {
		t.Errorf("only %d fitted", fitted)
	}
}
