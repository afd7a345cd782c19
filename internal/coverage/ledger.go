package coverage

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vmihailenco/msgpack/v5"
)

// A Policy is what the command line says of a job.
type Policy struct {
	// Combines says that the job sorts or groups its inputs into one result. One that copies them checks nothing.
	Combines bool
	// TypedRows says that rows have no line ends, whatever their last bytes are.
	TypedRows bool
	// WritesRaw and WritesStates describe the output. States are raw too.
	WritesRaw, WritesStates bool
	// AllowRepeat and AllowMissing are the options of those names.
	AllowRepeat, AllowMissing bool
}

// A Ledger is the account of one job's inputs. The input layer fills it in, and the output takes its Record.
// AddRecord and AddRows are safe for concurrent use.
type Ledger struct {
	Policy

	names   []string
	digests []atomic.Uint64 // of each input's rows; nil unless they are needed
	wholes  map[int]uint64  // of all rows, for inputs of which the job reads a part
	piece   *cut            // set if the job reads one piece of its input

	mu          sync.Mutex
	records     []inputRecord
	inners      map[uint64]*record // by the cut's ID, since all its pieces have the same
	readsStates bool
	memory      int64            // of the records
	censuses    map[int][][]byte // by input, of those of its segments that have one
	stateInputs map[int]bool
	census      []byte // for the output
	currencies  map[string]string
}

type inputRecord struct {
	input int
	*record
}

// Begin starts the account of some inputs, with the names that they have in messages.
func (l *Ledger) Begin(names []string) {
	*l = Ledger{
		Policy: l.Policy, names: names, wholes: map[int]uint64{}, inners: map[uint64]*record{},
		censuses: map[int][][]byte{}, stateInputs: map[int]bool{},
	}
}

// AddRecord enters a segment of a raw input. The body is empty for a segment that has no record.
func (l *Ledger) AddRecord(input int, states bool, body []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readsStates = l.readsStates || states
	if states {
		l.stateInputs[input] = true
	}
	if len(body) == 0 {
		return nil
	}
	r, err := parseRecord(body)
	if err != nil {
		return err
	}
	memory := r.memory() + int64(len(r.Census))
	if r.Census != nil {
		l.censuses[input] = append(l.censuses[input], r.Census)
	}
	for i := range r.Cuts {
		c := &r.Cuts[i]
		if shared, known := l.inners[c.ID]; known {
			memory -= c.Inner.memory()
			c.Inner = shared
		}
		l.inners[c.ID] = c.Inner
	}
	l.records = append(l.records, inputRecord{input, r})
	l.memory += memory
	return nil
}

// Memory returns the most heap that the records entered so far take until the job ends. The Ledger may be nil.
func (l *Ledger) Memory() int64 {
	if l == nil {
		return 0
	}
	const copies = 4 // as they are held, in the union, and in the growing buffer of the output's record
	return copies * l.memory
}

// Censuses returns those that the segments of an input record. The Ledger may be nil.
func (l *Ledger) Censuses(input int) [][]byte {
	if l == nil {
		return nil
	}
	return l.censuses[input]
}

// HasStates reports whether an input has turned out to hold states. The Ledger may be nil.
func (l *Ledger) HasStates(input int) bool { return l != nil && l.stateInputs[input] }

// SetCensus gives the output's record a census.
func (l *Ledger) SetCensus(census []byte) { l.census = census }

// KeepDigests has AddRows take the digests of the inputs' rows, if the job has a use for them.
// MayReadStates says that an input holds states, or may turn out to.
func (l *Ledger) KeepDigests(mayReadStates bool) {
	if l.WritesStates || (mayReadStates || l.readsStates) && l.Combines && !l.AllowRepeat {
		l.digests = make([]atomic.Uint64, len(l.names))
	}
}

// NeedsRows reports whether AddRows must see every row of text. The Ledger may be nil.
func (l *Ledger) NeedsRows() bool { return l != nil && l.digests != nil }

// AddRows enters rows of text, in any order. Call it only if NeedsRows.
func (l *Ledger) AddRows(input int, rows [][]byte) { l.digests[input].Add(l.digestOf(rows)) }

// ChecksRows reports whether stored records could show rows of text to be a repeat.
func (l *Ledger) ChecksRows() bool {
	return l.Combines && !l.AllowRepeat && l.readsStates && len(l.records) > 0
}

// AddToWhole enters a row for the check alone. A job that reads a part of an input calls it with all rows.
func (l *Ledger) AddToWhole(input int, row []byte) { l.wholes[input] += l.digestOf([][]byte{row}) }

// SetPiece says that the job reads only a span of its input.
func (l *Ledger) SetPiece(division Division, span Span) {
	l.piece = &cut{Division: division, Spans: []Span{span}}
}

// SetRows says how many rows the job has read.
func (l *Ledger) SetRows(rows int64) {
	if l.piece != nil {
		l.piece.Rows = rows
	}
}

func (l *Ledger) union() *union {
	// Pipes under a merge end in any order.
	slices.SortStableFunc(l.records, func(a, b inputRecord) int { return a.input - b.input })
	u := &union{byID: map[uint64]*gatheredCut{}}
	for _, r := range l.records {
		u.add(r.input, r.record)
	}
	return u
}

func (l *Ledger) rowDigests() (digests []uint64) {
	for i := range l.digests {
		digests = append(digests, l.digests[i].Load())
	}
	return digests
}

// maxDepth keeps a record within the nesting that readers accept. Real jobs cut pieces of pieces once or twice.
const maxDepth = 16

// Record returns the record for the end of a raw output, or nil if it needs none. Only states keep
// digests. The Ledger may be nil.
func (l *Ledger) Record(states bool) ([]byte, error) {
	if l == nil || len(l.records) == 0 && l.digests == nil && l.piece == nil && l.census == nil && len(l.currencies) == 0 {
		return nil, nil
	}
	r := l.union().record()
	var digests []uint64
	switch {
	case states:
		digests = l.rowDigests()
	case l.readsStates: // results, which are new rows
		r = new(record)
	default:
		r.Digests = nil
	}
	if r.depth() >= maxDepth {
		r = &record{Digests: asSet(r.appendDigests(nil))}
	}
	if l.piece == nil || l.piece.ByKey && !states {
		r.Digests = asSet(append(r.Digests, digests...))
	} else {
		piece := *l.piece
		piece.Digests = digests
		if !r.empty() {
			piece.Inner = r
		}
		r = &record{Cuts: []cut{piece}}
	}
	r.Census = l.census
	if states {
		r.Currencies = l.currencies
	}
	if r.empty() {
		return nil, nil
	}
	return msgpack.Marshal(r)
}
