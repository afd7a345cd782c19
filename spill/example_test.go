package spill_test

import (
	"fmt"
	"io"
	"log"

	"github.com/xsort/xsort/spill"
)

func Example() {
	space, err := spill.New(spill.Options{Limit: 1 << 30})
	if err != nil {
		log.Fatal(err)
	}
	defer space.Close()

	file := space.Create()
	if _, err := io.WriteString(file, "gone with the process"); err != nil {
		log.Fatal(err)
	}
	text, err := io.ReadAll(file.Drain())
	fmt.Println(string(text), err)
	// Output: gone with the process <nil>
}
