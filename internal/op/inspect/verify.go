package inspect

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawcheck"
	"github.com/xsort/xsort/internal/rawfile"
)

// verifierNeed allows for a long row, which is verified in turn: its unquoted values, its key made again, and the last key so far.
func verifierNeed() mem.Need {
	return mem.Need{Stage: verifyStage, Least: rawcheck.CheckerMemory, PerWorker: rawcheck.CheckerMemory, LongRows: 3}
}

func (o *operator) verify() error {
	out := o.report()
	return eachFile(o.scanner.env, o.options.Files, func(f *file) error {
		summary, err := verifyFile(o.scanner, f)
		if err == nil {
			_, err = fmt.Fprintf(out, "%s: ok, %s\n", escape.String(f.name), summary)
		}
		return err
	})
}

type rowChecker struct {
	*rawcheck.Checker
	segment *segment
}

// A verifier checks one file.
type verifier struct {
	file     *file
	maxRow   int
	checkers []*rowChecker // each worker's, for the segment of its last block

	// In turn.
	segment    *segment
	firstRow   int64 // of the segment
	firstBlock int64
	lastKey    []byte
	ends       []rawfile.Segment // nil unless the file's ends could be read
	nextEntry  func() (rawfile.IndexEntry, error, bool)
	stopIndex  func()
}

func verifyFile(s *scanner, f *file) (summary string, err error) {
	v := &verifier{file: f, maxRow: s.env.MaxRow(), checkers: make([]*rowChecker, len(s.buffers)), stopIndex: func() {}}
	defer func() { v.stopIndex() }()
	var endsErr error
	if f.random != nil { // any fault here is reported after those in the blocks, which have a place
		v.ends, endsErr = rawfile.ReadSegments(f.random, f.size)
	}
	p, err := s.scan(f, v.checkBlock)
	if err == nil {
		err = f.blame(endsErr)
	}
	if err == nil {
		err = f.blame(v.endSegment())
	}
	if err != nil {
		return "", err
	}
	summary = fmt.Sprintf("%s in %s", job.Plural(p.rows, "row"), job.Plural(p.blocks, "block"))
	switch order := orderOf(&p.first.header); {
	case p.reader.Segment() > 0:
		summary += fmt.Sprintf(", from %d files joined end to end", p.reader.Segment()+1)
	case len(order.Names) > 0 && !order.Stale:
		summary += ", sorted by " + escape.String(strings.Join(order.Names, ", "))
	}
	return summary, nil
}

func (v *verifier) checkBlock(worker int, b *block) error {
	header := &b.segment.header
	if c := v.checkers[worker]; c == nil || c.segment != b.segment {
		c, err := rawcheck.NewChecker(header, v.maxRow)
		if err != nil {
			return v.file.blame(err)
		}
		v.checkers[worker] = &rowChecker{c, b.segment}
	}
	good, fault := v.checkers[worker].Check(&b.Block)
	for i := 1; i < good; i++ {
		if !rawcheck.Follows(header, b.Key(i-1), b.Key(i)) {
			good, fault = i, rawfile.ErrOrder
		}
	}
	if err := b.Wait(); err != nil {
		return err
	}
	if b.segment == v.segment && !rawcheck.Follows(header, v.lastKey, b.Key(0)) {
		good, fault = 0, rawfile.ErrOrder
	}
	if fault != nil {
		return fmt.Errorf("%s:%d: %w; write the file again from its source", v.file.name, b.row+int64(good)+1, fault)
	}
	if err := v.checkIndex(b); err != nil {
		return v.file.blame(err)
	}
	v.lastKey = append(v.lastKey[:0], b.Key(b.Len()-1)...)
	return nil
}

var errIndex = fmt.Errorf("%w: its index does not match its blocks", rawfile.ErrDamaged)

// checkIndex holds a block against the index, by which --shard and --part find their rows.
func (v *verifier) checkIndex(b *block) error {
	if b.segment != v.segment {
		if err := v.endSegment(); err != nil {
			return err
		}
		v.segment, v.firstRow, v.firstBlock = b.segment, b.row, b.number
		if b.segment.number < len(v.ends) {
			ends := v.ends[b.segment.number]
			if !bytes.Equal(ends.FirstKey, indexKey(b.Key(0))) {
				return errIndex
			}
			v.nextEntry, v.stopIndex = iter.Pull2(ends.Index())
		}
	}
	if v.nextEntry == nil {
		return nil
	}
	entry, err, found := v.nextEntry()
	if err == nil && (!found || entry.Offset != b.frame.Offset || entry.Row != b.row-v.firstRow ||
		entry.Block != b.number-v.firstBlock || !bytes.Equal(entry.Key, indexKey(b.Key(0)))) {
		return errIndex
	}
	return err
}

func (v *verifier) endSegment() error {
	if v.nextEntry == nil {
		return nil
	}
	_, _, more := v.nextEntry()
	v.stopIndex()
	v.nextEntry = nil
	if more || !bytes.Equal(v.ends[v.segment.number].LastKey, indexKey(v.lastKey)) {
		return errIndex
	}
	return nil
}
