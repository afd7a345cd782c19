package sink

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/parquet"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/row"
)

// DefaultMaxFiles is the most files of a split output unless an option says otherwise. More usually mean the wrong column.
const DefaultMaxFiles = 100_000

// mostSplitColumns keeps a path within the 4 KiB that Linux allows, and a key small.
const mostSplitColumns = 15

// A Split is the part of an output that writes a file for each value of some columns.
//
// While the job runs, the output's format is a splitWriter, which gives its rows to a stable sort by those values. Then
// a second output writes the files one after another. So any number of files takes one descriptor and the memory of one.
type Split struct {
	out      *Output
	files    *Output
	columns  []string // as the folders name them
	fileName string
	sorter   *mergesort.Sorter
	survey   *typeSurvey     // nil if the files need none
	parsers  []*typed.Parser // for a speller
	parquet  *parquet.Writer // of the files, if they are that

	header  []byte // of each file
	written int64  // files
}

// Splits reports whether the output is a folder with a file for each value.
func (o Options) Splits() bool { return len(o.Columns.SplitBy) > 0 }

func (o Options) maxFiles() int64 { return cmp.Or(o.MaxFiles, DefaultMaxFiles) }

func (o Options) errTooManyFiles() error {
	return fmt.Errorf("--split-by would write more than %d files; split by a column with fewer values, or raise --max-files", o.maxFiles())
}

// Split returns nil unless the options say Splits. Its Write must then come before Commit.
func (o *Output) Split() *Split { return o.split }

// gather is SetSchema for a split output.
func (o *Output) gather(from text.Schema) error {
	values, columns, err := o.options.splitColumns(from)
	if err != nil {
		return fmt.Errorf("--split-by: %w", err)
	}
	if o.split == nil {
		o.split = &Split{out: o}
	}
	s := o.split
	s.columns = columns
	if err := s.openFiles(from); err != nil {
		return err
	}
	if o.options.Parquet() {
		s.parsers = splitParsers(from, values)
	}
	projectors, err := text.NewProjectors(from, values, s.longRows())
	o.format, o.hasKeys = &splitWriter{Split: s, projectors: projectors}, s.files.hasKeys
	return err
}

// splitColumns returns a projection to the values that rows are split by, and the names of their columns.
// These need not be written, and may go by the new names that Columns gives them.
func (o Options) splitColumns(from text.Schema) (values text.Projection, names []string, err error) {
	switch {
	case from.Dialect.Format == text.Lines:
		return values, nil, errors.New("it needs columns, and the rows are plain lines")
	case len(o.Columns.SplitBy) > mostSplitColumns:
		return values, nil, fmt.Errorf("it takes at most %d columns", mostSplitColumns)
	}
	values.To = text.JSONL() // for which null tokens become nulls
	resolver := row.NewResolver(from.Columns, o.naming(from))
	for _, given := range o.Columns.SplitBy {
		pick := o.Columns.Origin(given)
		column, err := resolver.Find(pick.Column)
		if err != nil {
			return values, nil, err
		}
		if column != row.Unlisted {
			pick.Column = from.Columns[column].Name
		}
		if from.Dialect.Format == text.JSONLines {
			values.Paths = append(values.Paths, pick.Column)
		} else {
			values.Columns = append(values.Columns, column)
		}
		name := cmp.Or(pick.Name, pick.Column)
		if name == "" || slices.Contains(names, name) {
			return values, nil, fmt.Errorf("the column %s has no name of its own for the folders", row.Quote(given))
		}
		names = append(names, name)
	}
	return values, names, nil
}

func (s *Split) openFiles(from text.Schema) (err error) {
	options := s.out.options
	if options.Parquet() {
		if options.Columns, err = options.withoutSplitColumns(from); err != nil {
			return err
		}
	}
	options.Columns.SplitBy, options.Having, options.Continues = nil, nil, false
	options.Ledger = nil // a file has only some of the rows that the job has covered
	s.files = &Output{env: s.out.env, options: options, scope: s.out.scope, partOf: s, sideline: true, stream: newStream(options.dest, options.Path)}
	if err = s.files.SetSchema(from); errors.Is(err, row.ErrNoColumnLeft) && options.Parquet() {
		return errOnlySplitColumns
	} else if err != nil {
		return err
	}
	s.out.notice = s.files.notice
	s.files.options.BuildsRows = 0 // they come whole
	_, compression := format.Extensions(options.Path)
	s.fileName, s.header = "part"+s.files.extension()+compression, s.files.stream.header
	return nil
}

// extension returns that of a file with the output's format, before any compression.
func (o *Output) extension() string {
	switch named, d := o.options.Format(), o.dialect; {
	case named == format.Table:
		return ".txt"
	case named != format.Unknown:
		return "." + named.String()
	case d.Format == text.JSONLines:
		return ".jsonl"
	case d.Quoted && !d.Rare():
		return ".csv"
	case d.Sep == '\t' && !d.Rare():
		return ".tsv"
	}
	return ".txt"
}

// longRows returns how many times the row limit a row may take.
func (s *Split) longRows() int { return max(s.out.options.BuildsRows, 1) }

// GatherNeed declares what the sort takes while the output is written.
func (s *Split) GatherNeed(stage string) mem.Need {
	need := s.out.env.SortConfig(0).RunNeed(stage)
	need.PerWorker = 0             // it has further builders only if the surplus allows
	need.Share = mem.DataShare / 4 // its runs hold few keys, and merge cheaply
	return need
}

// WriteNeeds declares what the sort and the files take while those are written.
func (s *Split) WriteNeeds(sortStage, filesStage string) []mem.Need {
	merge, files := s.out.env.SortConfig(0).MergeNeed(sortStage), s.files.Need()
	merge.Least += int64(merge.LongRows * bundleSlack)
	merge.LongRows *= float64(s.longRows())
	files.Stage = filesStage
	return []mem.Need{merge, files}
}

// Start begins the sort, before the first row, and returns it for the caller to close. The grant is that of the files.
func (s *Split) Start(config mergesort.Config, files mem.Grant) (_ *mergesort.Sorter, err error) {
	const perBuilder = 4 << 20 // less makes short runs
	config.Workers = max(1, min(config.Workers, int(config.Memory/perBuilder)))
	config.RangeLimit = s.files.BufferSize(files)
	s.sorter, err = mergesort.New(s.out.env.Context, config)
	return s.sorter, err
}

// String words the split for a plan.
func (s *Split) String() string {
	return fmt.Sprintf("a %s for each %s, at most %d", s.fileName, row.ListNames(s.columns), s.out.options.maxFiles())
}

// Write writes the files, once every writer of the output has ended. They stay hidden until Commit.
func (s *Split) Write(grant mem.Grant) error {
	s.out.release()
	s.files.scope = grant.Scope
	if err := s.files.Start(grant); err != nil {
		return err
	}
	if err := s.out.options.dest.folder.Begin(s.columns, s.fileName); err != nil {
		return err
	}
	if old := s.out.options.Supersedes; old != "" {
		s.out.options.dest.folder.Supersede(old)
	}
	if err := s.settleTypes(); err != nil {
		return err
	}
	writers := make([]bundleWriter, grant.Workers)
	for i := range writers {
		writers[i].Writer = s.files.NewWriter()
	}
	if err := s.sorter.Merge(func(r *mergesort.Range) error { return s.writeRange(&writers[r.Worker()], r) }); err != nil {
		return err
	}
	if err := s.endFile(); err != nil {
		return err
	}
	return s.checkOldTypes()
}

// release lets go of what gathering has taken from the heap.
func (o *Output) release() { o.format, o.having, o.writers = nil, nil, nil }

func (s *Split) writeRange(w *bundleWriter, r *mergesort.Range) error {
	w.Begin(r)
	for i := 0; i < r.Len() && w.Err() == nil; i++ {
		if !r.Same(i) {
			if err := w.finish(); err != nil {
				return err
			}
			fields := s.fieldsOf(r.Key(i))
			if err := r.Defer(func() error { return s.nextFile(fields) }); err != nil {
				return err
			}
			w.Begin(r)
		}
		w.addBundle(r.Payload(i))
	}
	return w.finish()
}

// nextFile is called in turn.
func (s *Split) nextFile(fields []folder.Field) error {
	if err := s.endFile(); err != nil {
		return err
	}
	if s.written++; s.written > s.out.options.maxFiles() {
		return s.out.options.errTooManyFiles()
	}
	s.out.env.Meter.FilesOut.Add(1)
	s.files.stream.restart(s.header)
	return s.out.options.dest.folder.Next(fields)
}

func (s *Split) endFile() error {
	if s.written == 0 {
		return nil
	}
	return s.files.endStream()
}

// A bundleWriter passes the rows of bundles to a Writer, a batch at a time.
type bundleWriter struct {
	*Writer
	keys, rows [][]byte
	_          [mem.CacheLine]byte // keeps the next writer off this one's cache lines
}

func (w *bundleWriter) addBundle(bundle []byte) {
	for len(bundle) > 0 {
		var item []byte
		if w.out.hasKeys {
			item, bundle = cutItem(bundle)
			w.keys = append(w.keys, item)
		}
		item, bundle = cutItem(bundle)
		if w.rows = append(w.rows, item); len(w.rows) == heldBatch {
			w.addBatch()
		}
	}
}

func cutItem(bundle []byte) (item, rest []byte) {
	size, n := binary.Uvarint(bundle)
	return bundle[n : n+int(size)], bundle[n+int(size):]
}

func (w *bundleWriter) addBatch() {
	w.AddAll(w.keys, w.rows)
	w.keys, w.rows = w.keys[:0], w.rows[:0]
}

// finish hands on all rows so far.
func (w *bundleWriter) finish() error {
	w.addBatch()
	return w.End()
}
