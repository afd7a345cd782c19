package state

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/agg/slab"
)

// A heldText is a value in a record: up to 14 bytes in place, or else a Ref, its room and the length.
// The last two bytes are the kind, and the length plus one, outside, or 0 for null.
type heldText [16]byte

const (
	maxInPlace = 14
	outside    = 0xff
)

func (t *heldText) null() bool     { return t[15] == 0 }
func (t *heldText) kind() key.Kind { return key.Kind(t[14]) }

func (t *heldText) get(heap *slab.Slab) []byte {
	switch t[15] {
	case 0:
		return nil
	case outside:
		return heap.At(slab.Ref(binary.LittleEndian.Uint32(t[:])))[:binary.LittleEndian.Uint32(t[8:])]
	}
	return t[:t[15]-1]
}

func (t *heldText) set(heap *slab.Slab, value []byte, kind key.Kind) {
	switch {
	case value == nil:
		t[15] = 0
	case len(value) <= maxInPlace && cap(value) >= len(t) && t[15] != outside:
		*t = heldText(value[:len(t)])
		t[15] = byte(len(value) + 1)
	case len(value) <= maxInPlace && t[15] != outside:
		t[15] = byte(copy(t[:], value) + 1)
	default:
		t.setOutside(heap, value)
	}
	t[14] = byte(kind)
}

// setOutside reuses the room that the text has. Room grows in steps, so that little is left behind.
func (t *heldText) setOutside(heap *slab.Slab, value []byte) {
	if room := int(binary.LittleEndian.Uint32(t[4:])); t[15] != outside || room < len(value) {
		if t[15] != outside {
			room = 0
		}
		heap.Free(slab.Ref(binary.LittleEndian.Uint32(t[:])), room)
		room = max(len(value), room+min(room/4, recordSize))
		binary.LittleEndian.PutUint32(t[:], uint32(heap.Alloc(room)))
		binary.LittleEndian.PutUint32(t[4:], uint32(room))
	}
	binary.LittleEndian.PutUint32(t[8:], uint32(len(value)))
	t[15] = outside
	copy(t.get(heap), value)
}

// A choice is the winning row so far. Only the fields that its part uses are in the record.
type choice struct {
	pos uint64
	by  heldText // null until a row wins
}

// A picker keeps a value of the row that is first or last: in the input, by value, or by key.
type picker struct {
	*part
	store   *Store
	choices slab.Field[choice]
	numbers slab.Field[decimal.Number] // byValue: by, if it is a number
	keys    slab.Field[heldText]       // byKey: the key of by
	values  slab.Field[heldText]       // the second column's, if there is one

	numberChoices slab.Field[numberChoice]
	encoder       *key.Encoder
}

// How a picker orders rows.
type ranking uint8

const (
	byPosition ranking = iota
	byValue            // numbers by value, or else text by bytes
	byBytes
	byKey
)

// A candidate is a row that may win.
type candidate struct {
	pos    uint64
	by     []byte
	kind   key.Kind
	number decimal.Number
	key    []byte
}

func (p *part) pickWidth() int {
	width := slab.SizeOf[choice]() + (len(p.columns)-1)*slab.SizeOf[heldText]()
	if p.ranking == byValue || p.ranking == byKey {
		width += max(slab.SizeOf[heldText](), slab.SizeOf[decimal.Number]())
	}
	return width
}

func newPicker(s *Store, p *part, offset int) *picker {
	k := &picker{part: p, store: s, choices: slab.FieldOf[choice](s.slab, offset)}
	k.values = slab.FieldOf[heldText](s.slab, offset+p.width-slab.SizeOf[heldText]())
	if rank := offset + slab.SizeOf[choice](); p.ranking == byValue || p.ranking == byKey {
		k.numbers, k.keys = slab.FieldOf[decimal.Number](s.slab, rank), slab.FieldOf[heldText](s.slab, rank)
		k.numberChoices = slab.FieldOf[numberChoice](s.slab, offset)
	}
	return k
}

// candidates are the rows of one step. Those of the lists that a part has no use for are nil.
type candidates struct {
	by, keys, values  [][]byte
	kinds, valueKinds []key.Kind
	pos               []uint64
	numbers           []decimal.Number
}

func (p *picker) add(rows *Rows, from int, groups []uint32) {
	c := candidates{by: rows.Values[p.columns[0]][from:], kinds: rows.kinds(p.columns[0], from), pos: rows.Pos[from:]}
	switch p.ranking {
	case byValue:
		c.numbers = rows.ranks(p.part)[from:]
	case byKey:
		c.keys = rows.Keys[p.rank][from:]
	}
	if len(p.columns) == 2 {
		c.values, c.valueKinds = rows.Values[p.columns[1]][from:], rows.kinds(p.columns[1], from)
	}
	p.offerAll(&c, groups)
}

// A numberChoice is the front of a record's part that is ordered by value.
type numberChoice struct {
	choice
	number decimal.Number
}

func (p *picker) offerAll(c *candidates, groups []uint32) {
	if p.ranking != byValue {
		for i, g := range groups {
			p.offerRow(c, i, g)
		}
		return
	}
	for i := 0; i < len(groups); i++ {
		if i = p.offerShort(c, i, groups); i < len(groups) {
			p.offerRow(c, i, groups[i])
		}
	}
}

// offerShort offers the rows from i on while they are short numbers at their group's scale, and returns
// the first that is not, or that wins and has a second column. In a group's first rows winning is as likely as
// losing, so it takes no branch for that.
func (p *picker) offerShort(c *candidates, i int, groups []uint32) int {
	choices, sign, paired := p.numberChoices, int64(p.sign), uint64(0)
	if c.values != nil {
		paired = 1
	}
	texts, numbers, pos, kinds := c.by[:len(groups)], c.numbers[:len(groups)], c.pos[:len(groups)], c.kinds[:len(groups)]
	for ; i < len(groups); i++ {
		by, n, held := texts[i], &numbers[i], choices.At(groups[i])
		front, back := binary.LittleEndian.Uint64(held.by[:]), binary.LittleEndian.Uint64(held.by[8:])
		taken := (back>>56 + 0xff) >> 8
		unlike := uint64(held.number.State^decimal.Small) | uint64(uint32(held.number.Scale^n.Scale)) | back>>63
		lead := (n.Coef-held.number.Coef)*sign + int64((pos[i]-held.pos)>>63)
		wins := uint64(-lead>>63) | (taken - 1) // all bits or none
		if unlike&-taken|wins&paired|uint64(n.State^decimal.Small) != 0 || len(by) > maxInPlace || cap(by) < len(heldText{}) {
			break
		}
		tail := uint64(len(by)+1)<<56 | uint64(kinds[i])<<48
		by = by[:len(heldText{})]
		binary.LittleEndian.PutUint64(held.by[:], front^(front^binary.LittleEndian.Uint64(by))&wins)
		binary.LittleEndian.PutUint64(held.by[8:], back^(back^(binary.LittleEndian.Uint64(by[8:])&(1<<48-1)|tail))&wins)
		held.pos ^= (held.pos ^ pos[i]) & wins
		held.number.Coef ^= (held.number.Coef ^ n.Coef) & int64(wins)
		held.number.Scale, held.number.State = n.Scale, decimal.Small
	}
	return i
}

func (p *picker) offerRow(list *candidates, i int, group uint32) {
	c := candidate{pos: list.pos[i], by: list.by[i], kind: list.kinds[i]}
	switch {
	case c.by == nil || p.spec.Trim && isBlank(c.by, c.kind):
		return
	case p.ranking == byValue:
		c.number = list.numbers[i]
	case p.ranking == byKey:
		c.key = list.keys[i]
	}
	if p.offer(group, &c) && list.values != nil {
		p.values.At(group).set(p.store.slab, list.values[i], list.valueKinds[i])
	}
}

// offer makes c the group's choice if it wins. A tie goes to the earlier row.
func (p *picker) offer(group uint32, c *candidate) bool {
	held, heap := p.choices.At(group), p.store.slab
	if !held.by.null() {
		order := 0
		switch p.ranking {
		case byPosition:
			order = cmp.Compare(c.pos, held.pos)
		case byValue:
			order = p.compareValues(c, held, *p.numbers.At(group))
		case byBytes:
			order = bytes.Compare(c.by, held.by.get(heap))
		case byKey:
			order = bytes.Compare(c.key, p.keys.At(group).get(heap))
		}
		if order*p.sign < 0 || order == 0 && c.pos >= held.pos {
			return false
		}
	}
	held.pos = c.pos
	held.by.set(heap, c.by, c.kind)
	switch p.ranking {
	case byValue:
		*p.numbers.At(group) = c.number
	case byKey:
		p.keys.At(group).set(heap, c.key, key.Text)
	}
	return true
}

func (p *picker) compareValues(c *candidate, held *choice, b decimal.Number) int {
	a := c.number
	if a.State&b.State == decimal.Small {
		if a.Scale == b.Scale {
			return cmp.Compare(a.Coef, b.Coef)
		}
		x, okX := int128Of(a.Coef).shifted(int(b.Scale - a.Scale))
		y, okY := int128Of(b.Coef).shifted(int(a.Scale - b.Scale))
		if okX && okY {
			return cmp.Or(cmp.Compare(x.hi, y.hi), cmp.Compare(x.lo, y.lo))
		}
	}
	heldText := held.by.get(p.store.slab)
	if a.State == decimal.Null || b.State == decimal.Null {
		if p.spec.Trim {
			return bytes.Compare(decimal.TrimSpace(c.by), decimal.TrimSpace(heldText))
		}
		return bytes.Compare(c.by, heldText)
	}
	// Both are numbers, so both have keys.
	p.store.key, _ = p.keyOf(p.store.key[:0], c.by, c.kind)
	p.store.other, _ = p.keyOf(p.store.other[:0], heldText, held.by.kind())
	return bytes.Compare(p.store.key, p.store.other)
}

func (p *picker) keyOf(dst, value []byte, kind key.Kind) ([]byte, error) {
	if p.encoder == nil {
		spec := p.spec
		if p.ranking == byValue {
			spec = key.Spec{Type: key.TypeNum}
		}
		p.encoder = p.store.layout.newEncoder(spec, p.store.parser.format)
	}
	defer p.encoder.Reset()
	return p.encoder.AppendValue(dst, 0, value, kind)
}

// result returns the value that a group has picked, or nil.
func (p *picker) result(group uint32) ([]byte, key.Kind) {
	t := &p.choices.At(group).by
	if len(p.columns) == 2 {
		t = p.values.At(group)
	}
	return t.get(p.store.slab), t.kind()
}

func (p *picker) encode(dst []byte, group uint32) []byte {
	held, heap := p.choices.At(group), p.store.slab
	if dst = appendValue(dst, held.by.get(heap), held.by.kind()); held.by.null() {
		return dst
	}
	if dst = appendUint(dst, held.pos); len(p.columns) == 2 {
		value, kind := p.result(group)
		dst = appendValue(dst, value, kind)
	}
	return dst
}

func (p *picker) merge(group uint32, r *reader) {
	var c candidate
	if c.by, c.kind = r.value(); c.by == nil {
		return
	}
	c.pos = r.position()
	var value []byte
	var kind key.Kind
	if len(p.columns) == 2 {
		value, kind = r.value()
	}
	switch p.ranking {
	case byValue:
		c.number = p.store.parser.rank(c.by, c.kind)
		if p.store.wait != nil {
			p.store.admit(p.part, c.by, c.number)
		}
	case byKey:
		var err error
		if p.store.key, err = p.keyOf(p.store.key[:0], c.by, c.kind); err != nil {
			r.fail()
			return
		}
		c.key = p.store.key
	}
	if p.offer(group, &c) && len(p.columns) == 2 {
		p.values.At(group).set(p.store.slab, value, kind)
	}
	if cap(p.store.key)+cap(p.store.other) > slab.SmallBuffer {
		p.store.key, p.store.other = nil, nil
	}
}

func (p *picker) size(group uint32) int {
	n := 24 + len(p.choices.At(group).by.get(p.store.slab))
	if len(p.columns) == 2 {
		n += 8 + len(p.values.At(group).get(p.store.slab))
	}
	return n
}

// isBlank reports whether the modifier trim makes a value null.
func isBlank(value []byte, kind key.Kind) bool {
	return kind == key.Text && len(decimal.TrimSpace(value)) == 0
}
