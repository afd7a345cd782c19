package extsort_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"unique"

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

// Each producer has a builder, and the ranges are formatted side by side and written in order.
func ExampleSorter_Merge() {
	inputs := [][]string{{"pear", "fig"}, {"plum", "apple"}}
	s, err := extsort.New(context.Background(), extsort.Config{Workers: len(inputs)})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	var producers sync.WaitGroup
	errs := make([]error, len(inputs))
	for i, words := range inputs {
		producers.Go(func() {
			b := s.NewBuilder()
			b.Begin(int64(i)) // equal keys come out in the order of the inputs
			for _, word := range words {
				if errs[i] = b.Add([]byte(word), nil); errs[i] != nil {
					break
				}
			}
			errs[i] = errors.Join(errs[i], b.Close())
		})
	}
	producers.Wait()
	if err := errors.Join(errs...); err != nil {
		log.Fatal(err)
	}

	err = s.Merge(func(r *extsort.Range) error {
		var text []byte
		for i := range r.Len() {
			text = fmt.Appendf(text, "%s\n", r.Key(i))
		}
		if err := r.Wait(); err != nil {
			return err
		}
		_, err := os.Stdout.Write(text)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// apple
	// fig
	// pear
	// plum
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

// A handle is known by its address, so NewValues refuses it.
func ExampleNewValuesWithCodec() {
	type Name = unique.Handle[string]
	codec := extsort.ValueCodec[Name]{
		Append: func(dst []byte, name Name) ([]byte, error) { return append(dst, name.Value()...), nil },
		Decode: func(data []byte) (Name, error) { return unique.Make(string(data)), nil },
	}
	appendKey := func(key []byte, name Name) []byte { return sortkey.AppendString(key, name.Value()) }
	names, err := extsort.NewValuesWithCodec(context.Background(), extsort.Config{}, appendKey, codec)
	if err != nil {
		log.Fatal(err)
	}
	defer names.Close()

	for _, name := range []string{"pear", "fig"} {
		if err := names.Add(unique.Make(name)); err != nil {
			log.Fatal(err)
		}
	}
	for name := range names.All() {
		fmt.Println(name.Value(), name == unique.Make("fig"))
	}
	if err := names.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// fig true
	// pear false
}

// Sort by region and amount, then total each region, and name its largest sale.
func ExampleValues_Groups() {
	type Sale struct {
		Region string
		Cents  int64
	}
	largestFirst := sortkey.Desc(sortkey.AppendInt)
	byRegion := func(key []byte, s Sale) []byte { return sortkey.AppendString(key, s.Region) }
	byRegionAndAmount := func(key []byte, s Sale) []byte { return largestFirst(byRegion(key, s), s.Cents) }

	sales, err := extsort.NewValues(context.Background(), extsort.Config{}, byRegionAndAmount)
	if err != nil {
		log.Fatal(err)
	}
	defer sales.Close()
	for _, sale := range []Sale{{"east", -75}, {"west", 250}, {"east", 1000}} {
		if err := sales.Add(sale); err != nil {
			log.Fatal(err)
		}
	}

	for first, group := range sales.Groups(byRegion) {
		var total int64
		for sale := range group {
			total += sale.Cents
		}
		fmt.Println(first.Region, "total", total, "largest", first.Cents)
	}
	if err := sales.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// east total 925 largest 1000
	// west total 250 largest 250
}

// Keep the latest version of each page.
func ExampleValues_Distinct() {
	type Page struct {
		Path    string
		Version int64
	}
	latestFirst := sortkey.Desc(sortkey.AppendInt)
	byPath := func(key []byte, p Page) []byte { return sortkey.AppendString(key, p.Path) }
	pages, err := extsort.NewValues(context.Background(), extsort.Config{}, func(key []byte, p Page) []byte {
		return latestFirst(byPath(key, p), p.Version)
	})
	if err != nil {
		log.Fatal(err)
	}
	defer pages.Close()
	for _, page := range []Page{{"/shop", 1}, {"/about", 4}, {"/shop", 2}} {
		if err := pages.Add(page); err != nil {
			log.Fatal(err)
		}
	}

	for page := range pages.Distinct(byPath) {
		fmt.Println(page)
	}
	if err := pages.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {/about 4}
	// {/shop 2}
}

// List the pages on which each word stands.
func ExampleSorter_Groups() {
	s, err := extsort.New(context.Background(), extsort.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	for page, word := range []string{"pear", "fig", "pear"} {
		if err := s.Add([]byte(word), fmt.Append(nil, page+1)); err != nil {
			log.Fatal(err)
		}
	}

	for word, rows := range s.Groups(nil) {
		fmt.Printf("%s:", word)
		for _, page := range rows {
			fmt.Printf(" %s", page)
		}
		fmt.Println()
	}
	if err := s.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// fig: 2
	// pear: 1 3
}

// Keep the first word under each letter.
func ExampleSorter_Distinct() {
	s, err := extsort.New(context.Background(), extsort.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	for _, word := range []string{"plum", "fig", "pear"} {
		if err := s.Add([]byte(word), nil); err != nil {
			log.Fatal(err)
		}
	}

	byLetter := func(dst, key, _ []byte) []byte { return append(dst, key[0]) }
	for word := range s.Distinct(byLetter) {
		fmt.Printf("%s\n", word)
	}
	if err := s.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// fig
	// pear
}
