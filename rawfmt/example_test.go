package rawfmt_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/xsort/xsort/extsort/textkey"
	"github.com/xsort/xsort/rawfmt"
)

func Example() {
	var file bytes.Buffer
	w := rawfmt.NewWriter(&file, rawfmt.Header{Meta: map[string]string{"what": "legs"}}, rawfmt.Snappy)
	for _, row := range [][2]string{{"ant", "6"}, {"spider", "8"}} {
		if err := w.Add([]byte(row[0]), []byte(row[1])); err != nil {
			log.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}

	r, err := rawfmt.NewReader(&file)
	if err != nil {
		log.Fatal(err)
	}
	for r.Next() {
		fmt.Printf("%s: %s %s\n", r.Key(), r.Payload(), r.Header().Meta["what"])
	}
	if err := r.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ant: 6 legs
	// spider: 8 legs
}

// Write a table that all the commands read.
func ExampleWriter() {
	var file bytes.Buffer
	header := rawfmt.Header{
		Payload: rawfmt.PayloadText,
		Columns: []rawfmt.Column{{Name: "id", Type: "num"}, {Name: "name"}},
		Text:    &rawfmt.Text{Format: "delimited", Separator: ",", Quoted: true, Header: []byte("id,name\n")},
	}
	w := rawfmt.NewWriter(&file, header, rawfmt.Snappy)
	if err := w.Add(nil, []byte("1,Ada\n")); err != nil {
		log.Fatal(err)
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(w.Totals().Rows)
	// Output: 1
}

func ExampleReader_Scan() {
	file := semicolonTable("north;3;1.234,50\n", "\"south; far\";1;NA\n")

	r, err := rawfmt.NewReader(file)
	if err != nil {
		log.Fatal(err)
	}
	if err := r.Select("region", "qty", "amount"); err != nil {
		log.Fatal(err)
	}
	for r.Next() {
		var (
			region string
			qty    int
			amount *textkey.Decimal // nil for a null
		)
		if err := r.Scan(&region, &qty, &amount); err != nil {
			log.Fatal(err)
		}
		fmt.Println(region, qty, amount)
	}
	if err := r.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// north 3 1234.50
	// south; far 1 <nil>
}

// semicolonTable returns a file like that of rawcat --decimal-comma --thousands . --null NA.
func semicolonTable(rows ...string) *bytes.Buffer {
	var file bytes.Buffer
	w := rawfmt.NewWriter(&file, rawfmt.Header{
		Payload: rawfmt.PayloadText,
		Columns: []rawfmt.Column{{Name: "region"}, {Name: "qty"}, {Name: "amount"}},
		Text:    &rawfmt.Text{Format: "delimited", Separator: ";", Quoted: true, Header: []byte("region;qty;amount\n")},
		Nulls:   []string{"NA"}, DecimalMark: ",", Thousands: ".",
	}, rawfmt.Snappy)
	for _, row := range rows {
		if err := w.Add(nil, []byte(row)); err != nil {
			log.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	return &file
}
