// Gosort sorts a file of lines as a Go program would, through package extsort or through lanrat/extsort.
// With --structs it parses each line of the records input into a struct, and sorts those.
// With --groups it counts those structs by the first letters of their key.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	lanrat "github.com/lanrat/extsort"
	"github.com/spf13/pflag"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/memlimit"
	"github.com/xsort/xsort/spill"
)

var (
	memory    = pflag.StringP("memory", "S", "256M", "memory for the whole process")
	temp      = pflag.StringP("temp-dir", "T", "/var/tmp", "where runs go")
	output    = pflag.StringP("output", "o", "/dev/stdout", "where the result goes")
	threads   = pflag.Int("parallel", 2, "threads")
	structs   = pflag.Bool("structs", false, "sort structs")
	groups    = pflag.Bool("groups", false, "group structs")
	useLanrat = pflag.Bool("lanrat", false, "use lanrat/extsort")
	version   = pflag.Bool("version", false, "print the version of lanrat/extsort")
)

func main() {
	pflag.Parse()
	if info, ok := debug.ReadBuildInfo(); ok && *version {
		for _, dep := range info.Deps {
			if dep.Path == "github.com/lanrat/extsort" {
				fmt.Println(dep.Version)
			}
		}
	} else if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "gosort:", err)
		os.Exit(2)
	}
}

func run() error {
	limit, errLimit := memlimit.ParseSize(*memory)
	from, errFrom := os.Open(pflag.Arg(0))
	to, errTo := os.Create(*output)
	if err := errors.Join(errLimit, errFrom, errTo); err != nil {
		return err
	}
	j := job{bufio.NewScanner(bufio.NewReaderSize(from, 256<<10)), bufio.NewWriterSize(to, 256<<10), limit}
	sort := j.ours
	if *useLanrat {
		sort = j.lanrat
	}
	return errors.Join(sort(context.Background()), j.in.Err(), j.out.Flush(), to.Close())
}

type job struct {
	in    *bufio.Scanner
	out   *bufio.Writer
	limit int64
}

// record is a line of data.Records.
type record struct {
	Key    string
	Number uint64
	Filler string
}

// group has 830,000 different values.
func (r record) group() string { return r.Key[:3] }

func parseRecord(line string) record {
	key, rest, _ := strings.Cut(line, "  ")
	digits, filler, _ := strings.Cut(rest, "  ")
	number, _ := strconv.ParseUint(strings.TrimLeft(digits, "0"), 10, 64)
	return record{key, number, filler}
}

// The writer keeps its first error for Flush.
func (j job) writeLine(line []byte) {
	_, _ = j.out.Write(append(append(j.out.AvailableBuffer(), line...), '\n'))
}

func (j job) writeRecord(r record) {
	const zeros = "  00000000000000000000000000000000"
	var space [20]byte
	digits := strconv.AppendUint(space[:0], r.Number, 10)
	line := append(append(j.out.AvailableBuffer(), r.Key...), zeros[:len(zeros)-len(digits)]...)
	_, _ = j.out.Write(append(append(append(append(line, digits...), "  "...), r.Filler...), '\n'))
}

// writeCount writes a line as uniq -c does.
func (j job) writeCount(group string, count int) {
	_, _ = j.out.Write(fmt.Appendf(j.out.AvailableBuffer(), "%7d %s\n", count, group))
}

func (j job) ours(ctx context.Context) error {
	space, err := spill.New(spill.Options{Dirs: []string{*temp}})
	if err != nil {
		return err
	}
	defer space.Close()
	budget, err := memlimit.FitProcess(j.limit, 0)
	if err != nil {
		return err
	}
	config := extsort.Config{Memory: budget, Workers: *threads, Temp: space}
	if *structs || *groups {
		return j.ourStructs(ctx, config)
	}
	sorter, err := extsort.New(ctx, config)
	if err != nil {
		return err
	}
	defer sorter.Close()
	for j.in.Scan() {
		if err := sorter.Add(j.in.Bytes(), nil); err != nil {
			return err
		}
	}
	for line := range sorter.BorrowAll() {
		j.writeLine(line)
	}
	return sorter.Err()
}

func (j job) ourStructs(ctx context.Context, config extsort.Config) error {
	appendKey := func(key []byte, r record) []byte {
		return sortkey.AppendUint(sortkey.AppendString(key, r.Key), r.Number)
	}
	if *groups {
		appendKey = func(key []byte, r record) []byte { return sortkey.AppendString(key, r.group()) }
	}
	sorter, err := extsort.NewValues(ctx, config, appendKey)
	if err != nil {
		return err
	}
	defer sorter.Close()
	for j.in.Scan() {
		if err := sorter.Add(parseRecord(j.in.Text())); err != nil {
			return err
		}
	}
	if !*groups {
		for r := range sorter.All() {
			j.writeRecord(r)
		}
		return sorter.Err()
	}
	for first, records := range sorter.Groups(nil) {
		count := 0
		for range records {
			count++
		}
		j.writeCount(first.group(), count)
	}
	return sorter.Err()
}

// lanrat gives that library its best: a codec written for the type, and deep channels.
func (j job) lanrat(ctx context.Context) error {
	if !*structs && !*groups {
		same := func(line []byte) ([]byte, error) { return line, nil }
		clone := func(line []byte) ([]byte, error) { return bytes.Clone(line), nil }
		return throughLanrat(ctx, j, bytes.Clone, clone, same, bytes.Compare, j.writeLine)
	}
	decode := func(b []byte) (record, error) {
		text := string(b[9:])
		return record{text[:b[8]], binary.LittleEndian.Uint64(b), text[b[8]:]}, nil
	}
	encode := func(r record) ([]byte, error) {
		b := binary.LittleEndian.AppendUint64(make([]byte, 0, 9+len(r.Key)+len(r.Filler)), r.Number)
		return append(append(append(b, byte(len(r.Key))), r.Key...), r.Filler...), nil
	}
	parse := func(line []byte) record { return parseRecord(string(line)) }
	if !*groups {
		compare := func(a, b record) int { return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.Number, b.Number)) }
		return throughLanrat(ctx, j, parse, decode, encode, compare, j.writeRecord)
	}
	group, count := "", 0
	endGroup := func() {
		if count > 0 {
			j.writeCount(group, count)
		}
	}
	defer endGroup()
	compare := func(a, b record) int { return strings.Compare(a.group(), b.group()) }
	return throughLanrat(ctx, j, parse, decode, encode, compare, func(r record) {
		if r.group() != group {
			endGroup()
			group, count = r.group(), 0
		}
		count++
	})
}

func throughLanrat[T any](ctx context.Context, j job, parse func([]byte) T,
	decode lanrat.FromBytesGeneric[T], encode lanrat.ToBytesGeneric[T], compare lanrat.CompareGeneric[T], write func(T),
) error {
	const depth = 4096
	const bytesPerRow = 3000 // it has no budget in bytes; this keeps its peak near the cap on 100-byte rows
	input := make(chan T, depth)
	sorter, sorted, failed := lanrat.Generic(input, decode, encode, compare, &lanrat.Config{
		ChunkSize: int(j.limit / bytesPerRow), NumWorkers: *threads, ChanBuffSize: 1, SortedChanBuffSize: depth, TempFilesDir: *temp,
	})
	go func() {
		defer close(input)
		for j.in.Scan() {
			input <- parse(j.in.Bytes())
		}
	}()
	sorter.Sort(ctx)
	for value := range sorted {
		write(value)
	}
	return <-failed
}
