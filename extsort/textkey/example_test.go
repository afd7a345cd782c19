package textkey_test

import (
	"bytes"
	"fmt"
	"log"
	"slices"

	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/extsort/textkey"
)

// Order offers by city as a German index would, then by price from the highest down, with unknown prices last.
func Example() {
	type Offer struct {
		City  string
		Price *textkey.Decimal // nil if it is not known
	}
	german, err := textkey.NewCollator(textkey.Collation{Locale: "de"})
	if err != nil {
		log.Fatal(err)
	}
	appendPrice := sortkey.NullsLast(sortkey.Desc(textkey.AppendDecimal))
	appendKey := func(key []byte, o Offer) []byte {
		key = german.AppendString(key, o.City)
		return appendPrice(key, o.Price)
	}

	price := func(text string) *textkey.Decimal {
		d, err := textkey.ParseDecimal(text)
		if err != nil {
			log.Fatal(err)
		}
		return &d
	}
	offers := []Offer{{"Ulm", price("5")}, {"Überlingen", nil}, {"Überlingen", price("9.90")}, {"Überlingen", price("10")}}
	slices.SortFunc(offers, func(a, b Offer) int { return bytes.Compare(appendKey(nil, a), appendKey(nil, b)) })
	for _, o := range offers {
		fmt.Println(o.City, o.Price)
	}
	// Output:
	// Überlingen 10
	// Überlingen 9.90
	// Überlingen <nil>
	// Ulm 5
}
