package rawfmt_test

import (
	"bytes"
	"fmt"
	"log"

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
