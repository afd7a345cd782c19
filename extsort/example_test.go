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
