package source

import (
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"unique"

	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/source/stream"
	"github.com/xsort/xsort/internal/vfs"
)

// An input is one file or pipe.
type input struct {
	index     int
	name      string
	file      folder.File
	size      int64 // -1 unless it is a regular file
	packing   stream.Packing
	spent     bool                  // it is stdin once more
	silent    bool                  // it was a pipe, and has ended with no bytes
	window    int64                 // that its decompressor needs
	firstLine unique.Handle[string] // of a plain file among several, if it is short

	// Of a raw file. Only a regular one has more than its header.
	header   *rawfile.Header
	segments int
	totals   rawfile.Totals
	codec    rawfile.Codec
	census   *Census // set if the file records it

	parquet *parquetInput  // set for a Parquet file, whose totals are those of its rows too
	spooled bool           // it came through a pipe, and lies in temporary space
	kept    *stream.Stream // of a Parquet input that cannot be opened again

	// What has been opened ahead, and is not opened again.
	stream *stream.Stream
	reader *inputReader

	span *span // set if only some of it is read
}

// An inputList is the inputs of a job, in order.
type inputList []*input

func newInputList(files []folder.File, memory *readMemory) (inputList, error) {
	if _, err := memory.scope.Charge("the list of inputs", listMemory(len(files))); err != nil {
		return nil, err
	}
	list := make(inputList, len(files))
	for index, file := range files {
		list[index] = &input{index: index, name: file.Name, file: file, size: -1}
	}
	return list, nil
}

func (i *input) where() Where { return Where{Name: i.name} }

// opaque reports whether the input is a raw file of something other than rows of text.
func (i *input) opaque() bool { return i.header != nil && i.header.Payload != rawfile.PayloadText }

// isFile reports whether the input can be opened again, and cut into shards.
func (i *input) isFile() bool { return i.size >= 0 && i.name != stream.Stdin && !i.spooled }

// takeStream returns the stream that was opened ahead, or else opens one.
func (i *input) takeStream(env *job.Env) (*stream.Stream, error) {
	if s := i.stream; s != nil {
		i.stream = nil
		return s, nil
	}
	if i.kept != nil {
		return i.kept.Retain(), nil
	}
	if i.spent {
		empty := *env
		empty.Stdin = strings.NewReader("")
		env = &empty
	}
	s, err := stream.Open(env, i.name)
	if err == nil && s.Size() < i.size {
		s.Close()
		return nil, stream.ErrShrunk
	}
	return s, err
}

// close closes what has been opened ahead.
func (i *input) close() {
	if i.reader != nil {
		i.reader.close()
	}
	if i.stream != nil {
		i.stream.Close()
	}
	i.reader, i.stream = nil, nil
}

// extent returns the bytes of the input that will be read, or -1 if that is unknown.
func (i *input) extent() int64 {
	if i.span != nil {
		return i.span.To - i.span.From
	}
	return i.size
}

// growth estimates the bytes of rows for each stored byte.
func (i *input) growth() float64 {
	const usualRatio = 4 // of gzip and zstd on tables
	switch {
	case i.packing == stream.Raw, i.packing == stream.Parquet:
		return float64(i.totals.RowBytes) / float64(max(1, i.size))
	case i.packing.Compressed():
		return usualRatio
	}
	return 1
}

// rowsPerByte estimates how dense the rows are, or returns 0.
func (i *input) rowsPerByte() float64 {
	const worthALook, look = 8 << 20, 16 << 10 // a smaller file fits any plan; a few hundred usual rows
	switch {
	case i.totals.Rows > 0:
		return float64(i.totals.Rows) / float64(max(i.totals.RowBytes, i.totals.Rows))
	case i.reader == nil || i.packing != stream.Plain || i.size < worthALook:
		return 0
	}
	middle := make([]byte, look)
	n, _ := i.reader.stream.ReadAt(middle, i.size/2) // reading the rows reports it
	return float64(i.reader.layout.schema.Dialect.CountLines(middle[:n])) / look
}

// sum adds up the weighted bytes that will be read, or returns 0 if those of any input are unknown.
func (l inputList) sum(weight func(*input) float64) (total int64) {
	for _, i := range l {
		if i.size < 0 {
			return 0
		}
		total += int64(float64(i.extent()) * weight(i))
	}
	return total
}

// rawCodec returns the costliest codec that a raw input may have, if any can be raw.
func (l inputList) rawCodec() (codec rawfile.Codec, mayBeRaw bool) {
	for _, i := range l {
		switch {
		case i.segments > 0:
			codec, mayBeRaw = max(codec, i.codec), true
		case i.header != nil || i.packing == stream.Raw || i.packing == stream.Unseen:
			return rawfile.Zstd, true
		}
	}
	return codec, mayBeRaw
}

// probeAll looks at the start of each input, so that a missing or damaged one fails before the work
// does, and the memory for the later ones is known.
func (o *opener) probeAll(inputs inputList) error {
	// The writer of a later pipe may be waiting for an earlier one to be read, unless all are read at once.
	// Looking at it now saves setting memory aside in case it is compressed.
	opensPipes := o.settings.SideBySide && len(inputs) <= vfs.MaxOpenFiles()/4
	stdinSeen := false
	for _, i := range inputs {
		if i.name == stream.Stdin && stdinSeen {
			i.packing, i.spent = stream.Plain, true
			continue
		}
		stdinSeen = stdinSeen || i.name == stream.Stdin
		if err := o.probe(i, opensPipes || o.parquet != nil, len(inputs) > 1); err != nil {
			return i.where().Wrap(err)
		}
		if i.index > 0 && reflect.DeepEqual(i.header, inputs[i.index-1].header) {
			i.header = inputs[i.index-1].header // a thousand runs share one
		}
	}
	o.text = o.settings.textOptions(o.env, len(inputs) > 1, slices.ContainsFunc(inputs, o.settings.isTable))
	return nil
}

func (o *opener) probe(i *input, opensPipes, several bool) error {
	sniffs := o.settings.sniffs(i.name)
	if !sniffs {
		i.packing = stream.Plain
	}
	staysOpen := i.index == 0 || i.name == stream.Stdin
	if !staysOpen && !opensPipes {
		info, err := o.env.FS.Stat(i.name)
		if err != nil {
			return stream.CannotRead(err)
		}
		if info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 {
			return nil
		}
	}
	s, err := stream.Open(o.env, i.name)
	if err != nil {
		return err
	}
	if staysOpen || s.IsPipe() {
		i.stream = s
	} else {
		defer s.Close()
	}
	i.size = s.Size()
	if err := s.CheckTail(); err != nil || !sniffs {
		return err
	}
	if i.packing, i.window, err = s.Sniff(i.name); err != nil {
		return err
	}
	switch {
	case i.packing.Compressed():
		i.window, err = stream.FitWindow(o.env, i.packing, i.window)
		return err
	case i.packing == stream.Parquet:
		return o.probeParquet(i, s)
	case s.IsPipe():
	case i.packing == stream.Raw:
		return o.probeRaw(i, s)
	case i.packing == stream.Plain && several:
		i.firstLine = firstLine(s)
	}
	return nil
}

func firstLine(s *stream.Stream) unique.Handle[string] {
	const longest = 2 << 10 // of a usual header. A longer one only makes the plan allow for other columns.
	for size := longest / 8; ; size = longest {
		start := s.Peek(size)
		if n := text.JSONL().FirstRow(start, false); n > 0 || size == longest {
			return unique.Make(string(start[:n]))
		}
	}
}

// listMemory returns what to charge for a list of so many inputs.
func listMemory(inputs int) int64 {
	// The heap of an input, with its name and its entries in the job's other lists. The margin for the heap covers the first few.
	const perInput, uncharged = 480, 64
	return int64(max(0, inputs-uncharged)) * perInput
}

// ListMemory returns the part of the input's need that stays on the heap after Close.
func (in *Input) ListMemory() int64 { return listMemory(len(in.inputs)) }
