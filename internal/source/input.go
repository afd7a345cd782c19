// Package source turns files and pipes into batches of checked rows, with the keys and values that a
// job asks for. It is the one input layer of all commands; docs/input.md has its rules.
//
// A job calls Open, Select, Start, one way of reading, Finish and Close. There are three ways: Each streams
// chunks to all workers; a Reader fills the caller's own buffer; a Cursor pulls batches on one goroutine.
// Open and Select take only what reading the head needs. Need declares the rest, and Start takes it.
//
// A row takes this path:
//
//	stream         opens and decompresses one input
//	format.Reader  cuts its bytes into pieces of whole rows, under the lock of a chunkQueue
//	Chunk          is one piece in the hands of one worker, and a turn (see package turn)
//	batchDecoder   has the format.Decoder make batches of it, filters them, and adds computed columns, keys and numbers
//	Batch          is what the job gets, until its next call
//
// A compressed input is decompressed by one worker at a time, so interleave.go lets a job read several side by side.
// formats.go and parquet.go open and decode the formats. inputs.go probes them, and need.go declares their memory.
package source

import (
	"errors"
	"sync"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source/stream"
	"github.com/xsort/xsort/internal/turn"
)

// Where is a place in the input.
type Where = row.Where

// An Input is the rows of some files or pipes, in turn, under one schema.
type Input struct {
	env      *job.Env
	settings *settings
	inputs   inputList
	memory   *readMemory
	ledger   *ledgerLink
	opener   *opener

	table     *table     // the rows as the inputs have them
	view      *view      // and as the job sees them
	selection *selection // nil until Select

	queue   *chunkQueue // of all inputs in turn
	rejects *rejectFile
	tally   *tally

	interleaves bool         // its inputs can be read side by side, and that pays
	interleaver *interleaver // takes the place of the queue, if they are
}

// A view is the table as --where and --let leave it.
type view struct {
	schema   text.Schema
	resolver *row.Resolver

	plan       *compute.Plan // nil if there are no steps
	redeclared map[int]bool  // the computed columns that the options declare
}

// Open checks that the inputs can be read, decides their format and reads the first header.
// No names, or the name "-", mean stdin. A folder stands for its files.
func Open(env *job.Env, names []string, options Options) (*Input, error) {
	if len(names) == 0 {
		names = []string{stream.Stdin}
	}
	settings, err := parseOptions(options)
	if err != nil {
		return nil, err
	}
	files, err := folder.Expand(env.FS, names, env.Cap)
	if err != nil {
		return nil, err
	}
	settings.setPathColumns(pathColumns(files))
	in := &Input{env: env, settings: settings, memory: newReadMemory(env, options.Workers), tally: &tally{meter: env.Meter, lookup: options.Lookup}}
	if in.inputs, err = newInputList(files, in.memory); err != nil {
		return nil, err
	}
	in.table = &table{settings: settings}
	in.ledger = newLedgerLink(env, settings, in.inputs)
	in.opener = &opener{env: env, settings: settings, table: in.table, memory: in.memory, ledger: in.ledger, vacateLong: new(sync.Once)}
	in.queue = &chunkQueue{in: in, turns: new(turn.Queue), inputs: in.inputs, metered: true}
	if err := in.open(); err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Input) open() (err error) {
	if err := in.opener.probeAll(in.inputs); err != nil {
		return err
	}
	if in.queue.buffers, err = in.opener.describeTable(in.inputs); err != nil {
		return err
	}
	if in.view, err = in.table.newView(); err != nil {
		return err
	}
	if in.tally.partial, err = in.inputs.planShard(&in.settings.Options); err != nil {
		return err
	}
	in.interleaves = in.suitsInterleaving()
	if err := in.ledger.checkStored(); err != nil {
		return err
	}
	in.rejects, err = createRejects(in.env, in.settings, in.table.schema)
	return err
}

// Schema describes the rows of every batch. Select settles its Numbers, and sets its Order if the request has Stored.
func (in *Input) Schema() text.Schema { return in.view.schema }

// Resolver finds the columns of the schema. Its errors lack the name of the input, which Column adds.
func (in *Input) Resolver() *row.Resolver { return in.view.resolver }

// Column returns the index in Schema().Columns of a column given by name or number, or row.Unlisted.
func (in *Input) Column(name string) (int, error) {
	i, err := in.view.resolver.Find(name)
	if err != nil {
		return 0, in.table.lead.where().Wrap(err)
	}
	return i, nil
}

// Inputs returns the number of files and pipes.
func (in *Input) Inputs() int { return len(in.inputs) }

// Name returns the name of an input, which is "-" for stdin.
func (in *Input) Name(i int) string { return in.inputs[i].name }

// EmptyPipe returns the name of the first input that was a pipe with no bytes, once the rows have been read.
func (in *Input) EmptyPipe() (name string, found bool) {
	for _, i := range in.inputs {
		if i.silent {
			return i.name, true
		}
	}
	return "", false
}

// Opaque returns the header of each input that holds no text rows, and nil for the others. Pipes and
// compressed files after the first input of rows are not open yet, and count among the others.
func (in *Input) Opaque() []*rawfile.Header {
	headers := make([]*rawfile.Header, len(in.inputs))
	for index, i := range in.inputs {
		if i.opaque() {
			headers[index] = i.header
		}
	}
	return headers
}

// Size returns the bytes that will be read, which the meter counts towards, or 0 if that is unknown.
func (in *Input) Size() int64 { return in.inputs.sum(func(*input) float64 { return 1 }) }

// TextSize estimates the bytes of the rows once decompressed, or returns 0 if that is unknown.
func (in *Input) TextSize() int64 { return in.inputs.sum((*input).growth) }

// Rows estimates the number of rows from a look into the first input, or returns 0 if that is unknown or they are few.
func (in *Input) Rows() int64 { return int64(in.table.lead.rowsPerByte() * float64(in.TextSize())) }

// Close closes the inputs, gives their memory back and, unless Finish has kept it, drops the file of
// rejected rows. No reader may be at work. Closing again does nothing.
func (in *Input) Close() {
	closed := errors.New("the input is closed")
	in.queue.close(closed)
	in.interleaver.close(closed)
	in.interleaver = nil
	for _, i := range in.inputs {
		i.close()
		if i.kept != nil {
			i.kept.Close()
			i.kept = nil
		}
	}
	if p := in.opener.parquet; p != nil {
		p.idle = nil
		p.buffers.Free()
	}
	in.rejects.abort()
	in.opener.first = nil
	in.dropSteps()
	in.memory.close()
}
