// Package join is the work of xjoin: it gives each row of one table the rows of another, the lookup, that match it
// by equal keys, by ranges, or as of a point.
//
// There are three ways to find the matches. A lookup that fits is indexed, and the rows stream past it on all workers
// (index.go). Under --sorted the same index holds a moving window of it (sorted.go). One that does not fit is
// cut into parts that do, or at worst sorted (spill.go). All read values through one coder and hand what they find to one writer, which has
// the rules of the modes, so they give the same bytes and the same first error: that of the lookup, if it has one.
package join

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/tempspace"
)

// A joiner is one run of a join.
type joiner struct {
	condition
	env          *job.Env
	options      Options
	rows, lookup *side
	scale        scale
	shape        *shape // nil if rows are written alone
	out, rest    *sink.Output
	// outputMayFail says that writing a row may be an error, which must then win over a bad row after it.
	outputMayFail bool

	budget      int64 // of the arena, before any loan
	repayLookup func()
	held        holdings
	long        []byte // for the holder of the turn
	workers     []*worker

	index   *index // nil once it has filled up
	spiller *spiller
	merger  *merger
	// leftovers has, under --full, the lookup rows that no row took and that are not in the index.
	leftovers *stream

	missed, multiplied atomic.Int64 // rows with no match, and with several
}

// Run writes the join that the options describe.
func Run(env *job.Env, options Options) error {
	j := newJoiner(env, options)
	defer j.close()
	if err := j.open(); err != nil {
		return err
	}
	if err := j.run(); err != nil {
		return err
	}
	env.Meter.RowsUnmatched.Add(j.missed.Load())
	if j.rest != nil {
		if err := j.rest.Commit(); err != nil {
			return err
		}
	}
	if err := j.out.Commit(); err != nil {
		return err
	}
	j.notify()
	return nil
}

func newJoiner(env *job.Env, options Options) *joiner {
	own := *env
	own.Workers = workersFor(env)
	return &joiner{env: &own, options: options, budget: env.Memory.Budget(), held: holdings{arena: env.Memory}}
}

func (j *joiner) close() {
	j.freeIndex()
	j.held.release()
}

// open reads the heads of both inputs, and takes all the memory that does not depend on the lookup's size.
func (j *joiner) open() (err error) {
	if j.condition, err = j.options.parse(); err != nil {
		return err
	}
	if j.env.KeepRuns != "" {
		return errors.New("the runs of a join hold keys and positions, not rows, so --keep-runs has nothing to keep; use xsort --keep-runs")
	}
	if err := j.openInputs(); err != nil {
		return err
	}
	return j.reserve()
}

// reserve gets the inputs and outputs ready. What they take may not fit until balance has seen all of it.
func (j *joiner) reserve() error {
	j.limitWorkers()
	if err := j.held.charge("columns", j.schemaMemory()); err != nil {
		return err
	}
	repay := j.lend(min(j.budget*2/3, 8<<20))
	if err := j.lookup.start(j.take); err != nil {
		return err
	}
	before := j.env.Memory.Left()
	if err := j.rows.start(nil); err != nil {
		return err
	}
	if err := shareKeyFormat(j.rows, j.lookup); err != nil {
		return err
	}
	conversions, err := j.openOutputs()
	if err != nil {
		return err
	}
	idle := before - j.env.Memory.Left()
	if err := j.held.charge("workers", j.workerMemory()); err != nil {
		return err
	}
	repay()
	j.outputMayFail = j.pick == pickOnly || conversions > 0 || j.shape != nil && j.shape.converts
	if err := j.balance(idle, conversions); err != nil {
		return err
	}
	j.long, err = j.held.alloc("long rows", j.longSize())
	return err
}

func (j *joiner) openInputs() (err error) {
	o := j.options
	needsFields := o.Mode.joins() || o.Output.NeedsColumns() || o.Unmatched.NeedsColumns()
	o.Rows.Options.ListFields, o.Lookup.Options.ListFields = needsFields, o.Mode.joins()
	if o.Sorted {
		o.Lookup.Options.Workers = 1
	}
	rowColumns, lookupColumns := j.columns()
	if j.rows, err = openSide(j.env, o.Rows, rowColumns); err != nil {
		return err
	}
	j.held.onRelease(j.rows.in.Close)
	if j.lookup, err = openSide(j.env, o.Lookup, append(lookupColumns, j.take...)); err != nil {
		return err
	}
	j.held.onRelease(j.lookup.in.Close)
	return pairSides(j.condition, j.rows, j.lookup, o.Sorted)
}

// openOutputs also returns how many of them convert the rows that they are given.
func (j *joiner) openOutputs() (conversions int, err error) {
	create := func(options sink.Options, schema text.Schema) (*sink.Output, error) {
		if options.To == format.Msgpack || options.To == format.Table || options.Dialect(schema.Dialect) != schema.Dialect {
			conversions++
		}
		out, err := sink.Create(j.env, options, schema)
		if err == nil {
			j.held.onRelease(out.Abort)
		}
		return out, err
	}
	schema := j.rows.schema
	if j.options.Unmatched.Path != "" {
		if j.rest, err = create(j.options.Unmatched, schema); err != nil {
			return 0, err
		}
		j.rest.Uncounted()
	}
	if j.options.Mode.joins() {
		if j.shape, err = newShape(j); err != nil {
			return 0, err
		}
		schema = j.shape.schema
	}
	j.out, err = create(j.options.Output, schema)
	return conversions, err
}

func (j *joiner) run() (err error) {
	for i := range j.env.Workers {
		w := &worker{j: j, number: i, coder: j.newCoder(j.rows)}
		if w.writer, err = j.newWriter(); err != nil {
			return err
		}
		j.workers = append(j.workers, w)
	}
	if err := j.makeLeftovers(); err != nil {
		return err
	}
	if j.options.Sorted {
		j.merger, err = j.newMerger()
	} else {
		err = j.loadLookup()
	}
	if err != nil {
		return err
	}

	j.env.Meter.Begin("join", j.rows.in.Size())
	err = j.rows.in.Each(func(worker int, c *source.Chunk) error { return j.workers[worker].join(c) })
	if isFault := err != nil && !j.failsAgain(err); j.merger != nil && (err == nil || isFault) {
		if lookupErr := j.merger.drain(err == nil); lookupErr != nil {
			return lookupErr
		}
	}
	if err == nil {
		err = j.rows.in.Finish()
	}
	j.rows.in.Close()
	switch {
	case err != nil && j.spiller != nil && j.outputMayFail && !j.failsAgain(err):
		return cmp.Or(j.spiller.finish(nil), err)
	case err == nil && j.spiller != nil:
		err = j.spiller.finish(j.leftovers)
	}
	if err != nil || !j.full {
		return err
	}
	w := j.workers[0].writer
	return w.end(j.writeLeftovers(w))
}

// failsAgain reports whether an error is of the surroundings and not of the input, so that more work is no use.
func (j *joiner) failsAgain(err error) bool {
	_, ofDisk := errors.AsType[*tempspace.Error](err)
	return ofDisk || errors.Is(err, tempspace.ErrLimit) || errors.Is(err, mem.ErrBudget) || j.env.Context.Err() != nil
}

func (j *joiner) makeLeftovers() error {
	if !j.full {
		return nil
	}
	size := int64(goodStreamBuffer)
	if j.options.Sorted { // which should need no file
		size = max(size, j.env.Memory.Left()/4)
	}
	buf, err := j.held.alloc("unmatched lookup rows", int(size))
	j.leftovers = &stream{file: newTempFile(j.env)}
	j.leftovers.startWriting(buf)
	j.held.onRelease(j.leftovers.file.close)
	return err
}

// writeLeftovers writes the lookup rows that no row took.
func (j *joiner) writeLeftovers(w *writer) error {
	var e entry
	if j.merger == nil && j.index != nil {
		for r := range j.index.entries(&e) {
			if !j.index.wasWritten(r) && w.leftover(&e) != nil {
				break
			}
		}
		return nil
	}
	j.freeIndex()
	room, err := j.held.alloc("long rows", j.longSize())
	if err = cmp.Or(err, j.leftovers.rewind()); err != nil {
		return err
	}
	return j.leftovers.each(make([][]byte, 1), &sharedRoom{buf: room}, func(records [][]byte) error {
		e.decode(records[0])
		return w.leftover(&e)
	})
}

// notify tells of rows that an inner join dropped, and of rows that overlapping ranges multiplied.
func (j *joiner) notify() {
	var parts []string
	if n := j.missed.Load(); n > 0 && j.options.Mode == Inner {
		advice := "--left or --unmatched FILE keeps such rows"
		if j.rest != nil {
			advice = "see " + escape.String(j.options.Unmatched.Path)
		}
		parts = append(parts, fmt.Sprintf("%s of %s had no match in %s (%s)", job.Plural(n, "row"), j.rows.name, j.lookup.name, advice))
	}
	if n := j.multiplied.Load(); n > 0 && j.ranges == between {
		parts = append(parts, fmt.Sprintf("%s of %s matched several ranges, and each match was written (see --half-open, --first and --strict)",
			job.Plural(n, "row"), j.rows.name))
	}
	if len(parts) > 0 {
		j.env.Notice("%s", strings.Join(parts, "; "))
	}
}
