package memlimit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/memlimit"
)

// Hold a process that sorts under 256 MiB, of which the program itself keeps up to 20 on the heap.
func ExampleFitProcess() {
	budget, err := memlimit.FitProcess(256<<20, 20<<20)
	if err != nil {
		log.Fatal(err)
	}
	sorter, err := extsort.New(context.Background(), extsort.Config{Memory: budget})
	if err != nil {
		log.Fatal(err)
	}
	defer sorter.Close()
	fmt.Println(sorter.Plan().Memory > 190<<20)
	// Output: true
}
