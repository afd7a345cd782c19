package memlimit_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/xsort/xsort/memlimit"
)

func Example() {
	limit, err := memlimit.ParseSize("64M")
	if err != nil {
		log.Fatal(err)
	}
	arena := memlimit.NewArena(memlimit.Budget(limit, 2))
	defer arena.Close()

	table, err := arena.Alloc("table", 32<<20)
	if err != nil {
		log.Fatal(err)
	}
	counts := memlimit.View[uint64](table)
	counts[7]++

	_, err = arena.Alloc("another", 32<<20)
	fmt.Println(len(counts), errors.Is(err, memlimit.ErrBudget))
	// Output: 4194304 true
}
