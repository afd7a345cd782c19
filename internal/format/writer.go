package format

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// A Writer puts rows into one stream in one format. It is given that stream when it is made, and may write to it
// from Close, from a function given to Outlet.Queue, and after Outlet.Wait.
type Writer interface {
	// Need declares the writer's memory. PerWorker is what each Encoder adds, and Least has none of them.
	Need() mem.Need
	// Start takes that memory from the grant's scope, whose owner frees it.
	Start(mem.Grant) error
	// NewEncoder returns the encoder of one worker.
	NewEncoder(Outlet) Encoder
	// Close ends the stream, after all encoders have flushed. The writer and its encoders are then ready to write another
	// file to it.
	Close() error
}

// A Background is a Writer that works in the background.
type Background interface {
	// Stop ends that work. It comes before the writer's memory is freed, whether or not Close has been called.
	Stop()
	// Reserve returns the part of its need that it takes from the scope only when a long row comes.
	Reserve(maxRow int) int64
}

// An Encoder turns one worker's rows into bytes, beside the other workers. Apart from its Need, it may hold
// a quarter of the size of its outlet's buffer.
type Encoder interface {
	// Encode takes a batch of rows, and keeps none of the slices. Keys are nil unless the format asked for them.
	// Before it fails on a row it hands on the earlier ones, so that the output does not depend on buffer sizes.
	Encode(keys, rows [][]byte) error
	// Flush hands on all that the encoder holds.
	Flush() error
}

// A ParsedEncoder is an Encoder that is faster if it is given all the columns of the rows too.
type ParsedEncoder interface {
	EncodeParsed(rows [][]byte, columns []row.ParsedColumn) error
}

// An Outlet takes one worker's bytes to the stream, behind those of all earlier rows.
type Outlet interface {
	// Buffer returns the empty buffer to fill. It is the encoder's until it calls Send or Queue.
	Buffer() []byte
	// Send has the filled buffer written to the stream.
	Send(filled []byte) error
	// Queue has write called in its turn, perhaps later and on another goroutine. Until then write owns the buffer.
	Queue(write func() error) error
	// Wait blocks until all earlier rows are written. The encoder may then use the stream, and whatever else
	// the encoders share, until it is flushed.
	Wait() error
}
