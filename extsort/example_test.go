package extsort_test

import (
	"context"
	"fmt"
	"log"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/extsort/sortkey"
)

func Example() {
	s, err := extsort.New(context.Background(), extsort.Config{Memory: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	for i, word := range []string{"pear", "fig", "pear", "apple"} {
		if err := s.Add([]byte(word), fmt.Append(nil, i)); err != nil {
			log.Fatal(err)
		}
	}
	for key, payload := range s.All() {
		fmt.Printf("%s %s\n", key, payload)
	}
	if err := s.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// apple 3
	// fig 1
	// pear 0
	// pear 2
}

func ExampleValues() {
	type Sale struct {
		Region string
		Cents  int64
	}
	sales, err := extsort.NewValues(context.Background(), extsort.Config{}, func(key []byte, s Sale) []byte {
		return sortkey.AppendInt(sortkey.AppendString(key, s.Region), s.Cents)
	})
	if err != nil {
		log.Fatal(err)
	}
	defer sales.Close()

	for _, sale := range []Sale{{"west", 250}, {"east", 1000}, {"east", -75}} {
		if err := sales.Add(sale); err != nil {
			log.Fatal(err)
		}
	}
	for sale := range sales.All() {
		fmt.Println(sale)
	}
	if err := sales.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {east -75}
	// {east 1000}
	// {west 250}
}
