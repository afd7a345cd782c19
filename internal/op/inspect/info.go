package inspect

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// info is what --info=json prints of a file. Where files were joined end to end, the header is the first one's.
type info struct {
	File        string            `json:"file"`
	Version     int               `json:"version"`
	Payload     rawfile.Payload   `json:"payload"`
	Text        *textInfo         `json:"text,omitempty"`
	Columns     []columnInfo      `json:"columns"`
	Nulls       []string          `json:"nulls,omitempty"`
	Mark        string            `json:"decimal_mark,omitempty"`
	Thousands   string            `json:"thousands,omitempty"`
	Accounting  bool              `json:"accounting,omitempty"`
	Expressions string            `json:"expressions,omitempty"`
	Operations  []string          `json:"operations,omitempty"`
	SortedBy    []string          `json:"sorted_by"`
	Unique      bool              `json:"unique"`
	OrderNote   string            `json:"order_note,omitempty"`
	Rows        int64             `json:"rows"`
	Blocks      int64             `json:"blocks"`
	Segments    int               `json:"segments"`
	Codec       string            `json:"codec"`
	FileBytes   int64             `json:"file_bytes"`
	Stored      int64             `json:"stored_bytes"`
	Plain       int64             `json:"plain_bytes"`
	RowBytes    int64             `json:"row_bytes"`
	Largest     int64             `json:"largest_block_bytes"`
	FirstKey    *string           `json:"first_key"`
	LastKey     *string           `json:"last_key"`
	FirstHex    string            `json:"first_key_hex,omitempty"`
	LastHex     string            `json:"last_key_hex,omitempty"`
	Meta        map[string]string `json:"meta,omitempty"`
}

type textInfo struct {
	Format    string `json:"format"`
	Separator string `json:"separator,omitempty"`
	Blanks    bool   `json:"blanks,omitempty"`
	Escape    string `json:"escape,omitempty"`
	Quoted    bool   `json:"quoted"`
	LineEnd   string `json:"line_end"`
	Header    bool   `json:"header"`
}

type columnInfo struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"` // empty if none was declared
	Nulls    []string `json:"nulls,omitempty"`
	Storage  string   `json:"storage,omitempty"`
	Hidden   bool     `json:"hidden,omitempty"`
	HasWords bool     `json:"-"`
	TopLevel bool     `json:"-"`
}

func (o *operator) printInfo() error {
	out, gap := o.report(), ""
	return eachFile(o.scanner.env, o.options.Files, func(f *file) error {
		segments, err := o.scanner.readSegments(f)
		if err != nil {
			return err
		}
		i := describe(f.name, segments)
		if o.options.Mode == InfoJSON {
			return json.NewEncoder(out).Encode(i)
		}
		_, err = io.WriteString(out, gap+i.String())
		gap = "\n"
		return err
	})
}

// readSegments reads the ends of a file. A pipe has to be read through; its first segment then has all the totals,
// and the codec that its blocks show.
func (s *scanner) readSegments(f *file) ([]rawfile.Segment, error) {
	if f.random != nil {
		segments, err := rawfile.ReadSegments(f.random, f.size)
		return segments, f.blame(err)
	}
	whole := rawfile.Segment{Version: rawfile.Version, Codec: rawfile.None}
	p, err := s.scan(f, func(_ int, b *block) error {
		if err := b.Wait(); err != nil {
			return err
		}
		if b.number == 0 {
			whole.FirstKey = slices.Clone(indexKey(b.Key(0)))
		}
		whole.LastKey = append(whole.LastKey[:0], indexKey(b.Key(b.Len()-1))...)
		whole.RowBytes += int64(b.frame.RowBytes)
		whole.PlainBytes += int64(b.frame.Plain)
		whole.StoredBytes += int64(b.frame.Stored)
		whole.LargestBlock = max(whole.LargestBlock, int64(b.frame.Memory()))
		if b.frame.Codec != rawfile.None {
			whole.Codec = b.frame.Codec
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	whole.Header, whole.Rows, whole.Blocks, whole.Size = p.first.header, p.rows, p.blocks, p.reader.Offset()
	return append([]rawfile.Segment{whole}, make([]rawfile.Segment, p.reader.Segment())...), nil
}

// indexKey cuts a key as a file's index does.
func indexKey(key []byte) []byte { return key[:min(len(key), rawfile.MaxIndexKey)] }

func describe(name string, segments []rawfile.Segment) *info {
	first := segments[0]
	h := first.Header
	i := &info{
		File: name, Version: first.Version, Payload: h.Payload, Columns: []columnInfo{}, SortedBy: []string{},
		Nulls: h.Nulls, Mark: h.DecimalMark, Thousands: h.Thousands, Accounting: h.Accounting,
		Operations: h.Operations, Expressions: describeExpressions(h.Expressions),
		Segments: len(segments), Codec: first.Codec.String(), Meta: h.Meta,
	}
	if t := h.Text; t != nil {
		i.Text = &textInfo{t.Format, t.Separator, t.Blanks, t.Escape, t.Quoted, t.LineEnd, t.Header != nil}
	}
	for _, c := range h.Columns {
		i.Columns = append(i.Columns, columnInfo(c))
	}
	for _, s := range segments {
		i.Rows, i.Blocks, i.FileBytes = i.Rows+s.Rows, i.Blocks+s.Blocks, i.FileBytes+s.Size
		i.Stored, i.Plain, i.RowBytes = i.Stored+s.StoredBytes, i.Plain+s.PlainBytes, i.RowBytes+s.RowBytes
		i.Largest = max(i.Largest, s.LargestBlock)
	}
	order := orderOf(&h)
	switch {
	case len(h.Order) == 0:
	case len(segments) > 1:
		i.OrderNote = "it is several files joined end to end"
	case order.Stale:
		i.OrderNote = "its keys are from a release that orders them differently"
	default:
		i.SortedBy, i.Unique = order.Names, h.Unique
		if first.Rows > 0 {
			show := order.newShower()
			i.FirstKey, i.FirstHex = new(show(first.FirstKey)), hex.EncodeToString(first.FirstKey)
			i.LastKey, i.LastHex = new(show(first.LastKey)), hex.EncodeToString(first.LastKey)
		}
	}
	return i
}

func (i *info) String() string {
	var b strings.Builder
	line := func(label string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			fmt.Fprintf(&b, "%-13s%s\n", label+":", escape.String(text))
		}
	}
	line("file", i.File)
	line("version", fmt.Sprint(i.Version))
	line("holds", i.content())
	var columns []string
	for _, c := range i.Columns {
		columns = append(columns, strings.TrimSuffix(c.Name+":"+cmp.Or(c.Storage, c.Type), ":"))
	}
	line("columns", columns...)
	line("nulls", i.Nulls...)
	if i.Mark == "," {
		line("numbers", "decimal comma")
	}
	line("operations", i.Operations...)
	if i.Expressions != "" {
		line("expressions", i.Expressions)
	}
	line("sorted by", i.order())
	line("rows", fmt.Sprint(i.Rows))
	line("blocks", fmt.Sprint(i.Blocks))
	line("codec", i.Codec)
	line("size", fmt.Sprintf("%s (%s before compression)", mem.FormatSize(i.FileBytes), mem.FormatSize(i.FileBytes-i.Stored+i.Plain)))
	if i.FirstKey != nil {
		line("first key", *i.FirstKey)
		line("last key", *i.LastKey)
	}
	return b.String()
}

func (i *info) content() string {
	switch t := i.Text; {
	case i.Payload == rawfile.PayloadStates:
		return "aggregate states"
	case i.Payload == rawfile.PayloadMsgpack:
		return "msgpack values"
	case i.Payload == rawfile.PayloadBytes:
		return "byte pairs"
	case i.Payload != rawfile.PayloadText || t == nil:
		return string(i.Payload)
	case t.Blanks:
		return "delimited text, between runs of blanks"
	case t.Escape != "":
		return fmt.Sprintf("delimited text, separator %q, escape %q", t.Separator, t.Escape)
	case t.Separator != "":
		return fmt.Sprintf("delimited text, separator %q", t.Separator)
	case t.Format == "typed":
		return "typed rows"
	case t.Format == "jsonl":
		return "JSON Lines"
	}
	return i.Text.Format
}

func (i *info) order() string {
	switch {
	case i.OrderNote != "":
		return "nothing: " + i.OrderNote
	case len(i.SortedBy) == 0:
		return "nothing"
	case i.Unique:
		return strings.Join(i.SortedBy, ", ") + " (unique)"
	}
	return strings.Join(i.SortedBy, ", ")
}

// describeExpressions words those of stored states as options, if this release can read them.
func describeExpressions(stored string) string {
	steps, err := compute.Decode(stored)
	if err != nil {
		return stored
	}
	return steps.String()
}
