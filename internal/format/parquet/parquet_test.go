package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/tempspace"
)

const testMaxRow = 1 << 20

func schemaOf(t testing.TB, names ...string) (s row.Schema, types []*typed.Type) {
	for i, name := range names {
		parsed, err := typed.Parse(name)
		if err != nil {
			t.Fatal(err)
		}
		s.Columns, types = append(s.Columns, parsed.Column(fmt.Sprint("c", i))), append(types, parsed)
	}
	return s, types
}

type directOutlet struct{ buf []byte }

func (o directOutlet) Buffer() []byte                 { return o.buf[:0] }
func (o directOutlet) Send([]byte) error              { return errors.ErrUnsupported }
func (o directOutlet) Queue(write func() error) error { return write() }
func (o directOutlet) Wait() error                    { return nil }

// startWriter returns one that has no more memory than it declares.
func startWriter(t testing.TB, stream io.Writer, schema row.Schema, codec rawfile.Codec, workers int) *Writer {
	temp, err := tempspace.New(tempspace.Options{Dirs: []string{t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	w, err := NewWriter(&job.Env{Context: context.Background(), Workers: workers, Temp: temp, Codec: codec}, stream, schema)
	if err != nil {
		t.Fatal(err)
	}
	need := w.Need()
	grant := mem.Grant{Workers: workers, MaxRow: testMaxRow, Surplus: need.More * int64(min(workers-1, 1))}
	grant.Scope = mem.NewRoot(need.On(1, testMaxRow) + grant.Surplus)
	t.Cleanup(func() {
		w.Stop()
		grant.Scope.Close()
		temp.Close()
	})
	if err := w.Start(grant); err != nil {
		t.Fatal(err)
	}
	return w
}

func writeRows(t testing.TB, w *Writer, rows [][]byte) {
	e := w.NewEncoder(directOutlet{make([]byte, 96<<10)})
	if err := errors.Join(e.Encode(nil, rows), e.Flush(), w.Close()); err != nil {
		t.Fatal(err)
	}
}

func fileOf(t testing.TB, schema row.Schema, rows [][]byte, codec rawfile.Codec, workers int) []byte {
	var file bytes.Buffer
	writeRows(t, startWriter(t, &file, schema, codec, workers), rows)
	return file.Bytes()
}

var errTooLarge = errors.New("the pages take too much")

// readRows calls visit with each row, and each column's text, of the row groups that the conditions leave.
func readRows(data []byte, conditions []Condition, visit func(fields []byte)) error {
	const limit = 32 << 20
	open := func() (*File, error) {
		f, err := Open(bytes.NewReader(data), int64(len(data)), limit)
		if err != nil {
			return nil, err
		}
		places := make([]Place, len(f.fields))
		for i := range places {
			places[i].Column = i
		}
		f.Bind(places)
		f.Require(conditions)
		return f, nil
	}
	f, err := open()
	if err != nil {
		return err
	}
	defer f.Close()
	options := DecoderOptions{Env: &job.Env{Cap: 1 << 30}, Survey: new(Survey)}
	for i, column := range f.fields {
		options.Wants = append(options.Wants, Want{Ref: typed.Ref{Column: i, Type: column.typ}})
	}
	if err := options.Survey.Add(context.Background(), f, 0, f.Rows); err != nil {
		return err
	}
	const mostRows = 10_000_000 // a few bytes can truly hold billions
	if options.Memory() > limit || f.Rows > mostRows {
		return errTooLarge
	}
	if f, err = open(); err != nil {
		return err
	}
	defer f.Close()
	return decodeAll(f, NewDecoder(options, make([]byte, options.BufferSize())), visit)
}

func decodeAll(f *File, d *Decoder, visit func([]byte)) error {
	long := LongMemory{
		MaxRow: testMaxRow,
		Row:    func() ([]byte, error) { return make([]byte, 2*testMaxRow), nil },
		Text:   func(n int) ([]byte, error) { return make([]byte, n), nil },
	}
	for {
		piece, err := f.Next(0, f.Rows)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		var b row.Batch
		for d.Reset(piece, long); err == nil; err = d.Next(&b) {
			for _, fields := range b.Rows {
				visit(fields)
			}
		}
		if err != io.EOF {
			return err
		}
	}
}

var everyKind = []string{
	"int", "text", "bool", "int32", "float", "decimal(30,2)", "fixed(3)", "null", `list{"list":repeated struct{"element":int}}`,
}

// randomRows have the types in everyKind. Their values repeat at first and later do not, so that dictionaries fill up.
func randomRows(count int, longest int) (rows [][]byte) {
	r := rand.New(rand.NewPCG(3, 4))
	for i := range count {
		fields := typed.AppendWord(nil, int64(i))
		word := func() int64 { return int64(r.Uint64()) >> (60 - min(60, 120*i/count)) }
		text := []byte(fmt.Sprint(word()))
		if r.IntN(count/4+1) == 0 {
			text = bytes.Repeat([]byte("é"), r.IntN(longest/2))
		}
		list := []byte{0, 0, typed.Null}
		for item := range r.IntN(4) {
			list = typed.AppendWord(append(list[:len(list)*min(item, 1)], byte(min(item, 1)), 2), word())
		}
		for _, field := range [][]byte{
			typed.Append(nil, text), typed.AppendWord(nil, word()&1), typed.AppendWord(nil, int64(int32(word()))), typed.AppendWord(nil, word()),
			typed.AppendBigEndian(nil, binary.BigEndian.AppendUint64([]byte{byte(word())}, uint64(word()))),
			typed.Append(nil, []byte{byte(word()), 0, 1}), {typed.Null}, typed.Append(nil, list),
		} {
			if r.IntN(10) == 0 {
				field = []byte{typed.Null}
			}
			fields = append(fields, field...)
		}
		rows = append(rows, fields)
	}
	return rows
}

func TestRowsComeBackAndFilesDoNotDependOnMemory(t *testing.T) {
	t.Parallel()
	schema, _ := schemaOf(t, everyKind...)
	for codec, count := range map[rawfile.Codec]int{rawfile.Snappy: 200_000, rawfile.Zstd: 3000, rawfile.None: 0} {
		rows := randomRows(count, testMaxRow-1000)
		file := fileOf(t, schema, rows, codec, 1)
		if !bytes.Equal(file, fileOf(t, schema, rows, codec, 4)) {
			t.Errorf("%s: one worker with the least memory writes another file than four with the most", codec)
		}
		var got [][]byte
		if err := readRows(file, nil, func(fields []byte) { got = append(got, slices.Clone(fields)) }); err != nil || !slices.EqualFunc(got, rows, bytes.Equal) {
			t.Errorf("%s: %d rows come back as %d others: %v", codec, len(rows), len(got), err)
		}
	}
}

func TestOneWriterMakesManyFiles(t *testing.T) {
	schema, _ := schemaOf(t, everyKind...)
	var stream bytes.Buffer
	w := startWriter(t, &stream, schema, rawfile.Snappy, 2)
	for _, count := range []int{5, 0, 40_000, 1} {
		rows := randomRows(count, 100)
		stream.Reset()
		if writeRows(t, w, rows); !bytes.Equal(stream.Bytes(), fileOf(t, schema, rows, rawfile.Snappy, 1)) {
			t.Errorf("a file of %d rows depends on those before it", count)
		}
	}
}

func TestStatisticsRuleOutOnlyWhatCannotMatch(t *testing.T) {
	schema, _ := schemaOf(t, "decimal(30,1)", "text", "uint", "date")
	prefix := strings.Repeat("é", longestStatistic)
	var rows [][]byte
	for _, n := range []int64{-5, 20} {
		fields := typed.Append(typed.AppendWord(nil, n), fmt.Append(nil, prefix, n))
		rows = append(rows, append(typed.AppendWord(fields, n), typed.Null))
	}
	file := fileOf(t, schema, rows, rawfile.None, 1)
	for _, c := range []struct {
		column    int
		op, value string
		read      bool
	}{
		{0, "<", "-0.5", false}, {0, "<=", "-0.5", true}, {0, ">", "2", false}, {0, ">=", "2.00", true}, {0, "=", "1", true}, {0, "=", "2.01", false},
		{1, "=", prefix + "20", true}, {1, ">", prefix + "1", true}, {1, "<", "a", false}, {1, ">", "ê", false},
		{2, ">", "9223372036854775808", true}, {2, "<", "20", false}, {3, "<", "2024-01-01", false},
	} {
		condition := Condition{
			Column: c.column, Less: c.op[0] == '<', Greater: c.op[0] == '>', Equal: strings.HasSuffix(c.op, "="),
			Type: []key.Type{key.TypeNum, key.TypeText, key.TypeNum, key.TypeDate}[c.column], Values: [][]byte{[]byte(c.value)},
		}
		read := false
		if err := readRows(file, []Condition{condition}, func([]byte) { read = true }); err != nil || read != c.read {
			t.Errorf("column %d %s %s: read is %v: %v", c.column, c.op, c.value, read, err)
		}
	}
}

func TestClaimedSizesTakeNoMemory(t *testing.T) {
	schema, _ := schemaOf(t, "int")
	good := fileOf(t, schema, [][]byte{typed.AppendWord(nil, 7)}, rawfile.Snappy, 1)
	withFooter := func(footer string) []byte {
		return append(binary.LittleEndian.AppendUint32([]byte(Magic+footer), uint32(len(footer))), Magic...)
	}
	hugePage := newThriftEncoder()
	hugePage.WriteString(Magic)
	hugePage.value(&format.PageHeader{UncompressedPageSize: 1<<31 - 1, CompressedPageSize: 1, DataPageHeader: thrift.New(format.DataPageHeader{NumValues: 1})})
	for name, c := range map[string]struct {
		file []byte
		want error
	}{
		"footer":    {append(slices.Clone(good[:len(good)-tailSize]), "\xff\xff\xff\x7fPAR1"...), ErrDamaged},
		"list":      {withFooter("\x29\xfc\xff\xff\xff\xff\x07\x00"), ErrDamaged},
		"depth":     {withFooter(strings.Repeat("\x1c", 1<<20)), ErrDamaged},
		"page":      {append(hugePage.Bytes(), good[hugePage.Len():]...), errTooLarge},
		"encrypted": {append(slices.Clone(good[:len(good)-len(Magic)]), EncryptedMagic...), errEncrypted},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := readRows(c.file, nil, func([]byte) {})
		if runtime.ReadMemStats(&after); !errors.Is(err, c.want) || after.TotalAlloc-before.TotalAlloc > uint64(len(c.file))+1<<20 {
			t.Errorf("%s: %v, after allocating %d bytes", name, err, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestCodecsTakeNoMoreHeapThanDeclared(t *testing.T) {
	page := bytes.Join(randomRows(15_000, 10), nil)[:pageBytes+rowPageBytes]
	packed, plain := make([]byte, compressedBound(len(page))), make([]byte, len(page), len(page)+pageSlack)
	allocated := func(work func()) int64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		return int64(after.TotalAlloc - before.TotalAlloc)
	}
	for _, codec := range []format.CompressionCodec{format.Snappy, format.Zstd} {
		var stored []byte
		var err error
		writing := allocated(func() { stored = (&compressor{codec: codec}).compress(packed, page) })
		reading := allocated(func() { err = new(decompressor).decompress(codec, plain, stored) })
		if most, _ := decompressorMemory(codec, len(page)); err != nil || writing > compressorMemory(codec) || reading > most+mem.PageSize {
			t.Errorf("%s takes %d bytes to write and %d to read: %v", codec, writing, reading, err)
		}
	}
}

// seeds returns small files with every encoding. pyarrow wrote those in testdata, from the table of the test with peers.
func seeds(t testing.TB) (files [][]byte) {
	names, _ := filepath.Glob("testdata/*.parquet") // the pattern is good
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, data)
	}
	return files
}

// checkReadable reads what it can of a file. Every row that it gets must have the types of its columns.
func checkReadable(t *testing.T, data []byte) (rows int, err error) {
	var types []*typed.Type
	if f, err := Open(bytes.NewReader(data), int64(len(data)), 1<<20); err == nil {
		if types, err = typed.OfAll(f.Schema.Columns); err != nil {
			t.Fatal(err)
		}
		f.Close()
	} else {
		return 0, err
	}
	conditions := []Condition{{Less: true, Equal: true, Greater: true, Type: key.TypeNum, Values: [][]byte{[]byte("1")}}}
	err = readRows(data, conditions, func(fields []byte) {
		if size, ok := typed.Cut(fields, types); !ok || size != len(fields) {
			t.Fatalf("the row %q does not have its types", fields)
		}
		rows++
	})
	return rows, err
}

func TestDamageNeverBreaksTheReader(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(5, 6))
	files := seeds(t)
	if len(files) == 0 {
		t.Fatal("there are no files")
	}
	for _, file := range files {
		if rows, err := checkReadable(t, file); rows == 0 || err != nil {
			t.Fatal(rows, err)
		}
		for range 400 {
			damaged := slices.Clone(file)
			for range 1 + r.IntN(3) {
				damaged[r.IntN(len(damaged))] = byte(r.Uint32())
			}
			_, _ = checkReadable(t, damaged) // either may come
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range seeds(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, data []byte) { _, _ = checkReadable(t, data) })
}
