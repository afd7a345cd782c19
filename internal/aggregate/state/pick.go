package state

import (
	"bytes"
	"cmp"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A choice is the winning row so far. Only the fields that its part uses are in the record.
type choice struct {
	pos uint64
	by  heldText // null until a row wins
}

// An extremum keeps a value of the row that is first or last: in the input, by value, or by key.
type extremum struct {
	*part
	store   *Store
	choices slab.Field[choice]
	numbers slab.Field[decimal.Number] // byValue: by, if it is a number
	keys    slab.Field[heldText]       // byKey: the key of by
	values  slab.Field[heldText]       // the second column's, if there is one

	numberChoices slab.Field[numberChoice]
	encoder       *key.Encoder
}

// How an extremum orders rows.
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

	// Of the second column, if there is one.
	value     []byte
	valueKind key.Kind
}

func (p *part) pickWidth() int {
	width := slab.SizeOf[choice]() + (len(p.columns)-1)*slab.SizeOf[heldText]()
	if p.ranking == byValue || p.ranking == byKey {
		width += max(slab.SizeOf[heldText](), slab.SizeOf[decimal.Number]())
	}
	return width
}

func newExtremum(s *Store, p *part, offset int) *extremum {
	k := &extremum{part: p, store: s, choices: slab.FieldOf[choice](s.slab, offset)}
	k.values = slab.FieldOf[heldText](s.slab, offset+p.width-slab.SizeOf[heldText]())
	if rank := offset + slab.SizeOf[choice](); p.ranking == byValue || p.ranking == byKey {
		k.numbers, k.keys = slab.FieldOf[decimal.Number](s.slab, rank), slab.FieldOf[heldText](s.slab, rank)
		k.numberChoices = slab.FieldOf[numberChoice](s.slab, offset)
	}
	return k
}

// candidates are the rows of one step. A list is nil if the part has no use for it.
type candidates struct {
	by, keys, values  [][]byte
	kinds, valueKinds []key.Kind
	pos               []uint64
	numbers           []decimal.Number
}

func (p *extremum) add(rows *Rows, from int, groups []uint32) {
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

func (p *extremum) offerRow(list *candidates, i int, group uint32) {
	c := candidate{pos: list.pos[i], by: list.by[i], kind: list.kinds[i]}
	switch {
	case p.skips(c.by, c.kind):
		return
	case p.ranking == byValue:
		c.number = list.numbers[i]
	case p.ranking == byKey:
		c.key = list.keys[i]
	}
	if list.values != nil {
		c.value, c.valueKind = list.values[i], list.valueKinds[i]
	}
	p.offer(group, &c)
}

// offer makes c the group's choice if it wins. A tie goes to the earlier row.
func (p *extremum) offer(group uint32, c *candidate) {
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
		if p.store.layout.unordered && (order == 0 || p.ranking == byPosition) {
			p.breakTie(group, c)
			return
		}
		if order*p.sign < 0 || order == 0 && c.pos >= held.pos {
			return
		}
	}
	p.hold(group, c)
}

// longNumber is the longest number whose key is made anew for each comparison.
const longNumber = 64

// hold makes a candidate the choice of a group.
func (p *extremum) hold(group uint32, c *candidate) {
	held, heap := p.choices.At(group), p.store.slab
	held.pos = c.pos
	if len(p.columns) == 2 {
		p.values.At(group).set(heap, c.value, c.valueKind)
	}
	switch p.ranking {
	case byValue:
		number := p.numbers.At(group)
		*number = c.number
		if c.number.State == decimal.Big {
			// A Big number has no use for Coef, so that is the length of the key that follows its text.
			var numberKey []byte
			if len(c.by) > longNumber {
				numberKey = p.numberKey(&p.store.key, c.number, c.by, c.kind)
			}
			number.Coef = int64(len(numberKey))
			held.by.setOutside(heap, c.by, numberKey, c.kind)
			return
		}
	case byKey:
		p.keys.At(group).set(heap, c.key, key.Text)
	}
	held.by.set(heap, c.by, c.kind)
}

// compareValues takes time in proportion to the candidate, however long the held value is.
func (p *extremum) compareValues(c *candidate, held *choice, b decimal.Number) int {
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
	text := held.by.get(p.store.slab)
	if a.State == decimal.Null || b.State == decimal.Null {
		if p.spec.Trim {
			return bytes.Compare(decimal.TrimSpace(c.by), decimal.TrimSpace(text))
		}
		return bytes.Compare(c.by, text)
	}
	own := p.numberKey(&p.store.key, a, c.by, c.kind)
	if b.State == decimal.Big && b.Coef > 0 {
		return bytes.Compare(own, text[len(text):][:b.Coef])
	}
	return bytes.Compare(own, p.numberKey(&p.store.heldKey, b, text, held.by.kind()))
}

// numberKey builds the key of a number in buf.
func (p *extremum) numberKey(buf *[]byte, n decimal.Number, text []byte, kind key.Kind) []byte {
	if n.State == decimal.Small {
		*buf = key.AppendNumber((*buf)[:0], n)
	} else {
		*buf, _ = p.keyOf((*buf)[:0], text, kind) // every number has a key
	}
	return *buf
}

func (p *extremum) keyOf(dst, value []byte, kind key.Kind) ([]byte, error) {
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
func (p *extremum) result(group uint32) ([]byte, key.Kind) {
	t := &p.choices.At(group).by
	if len(p.columns) == 2 {
		t = p.values.At(group)
	}
	return t.get(p.store.slab), t.kind()
}

func (p *extremum) encode(dst []byte, group uint32) []byte {
	held, heap := p.choices.At(group), p.store.slab
	dst = appendValue(dst, held.by.get(heap), held.by.kind())
	if held.by.null() {
		return dst
	}
	dst = appendUint(dst, held.pos)
	if len(p.columns) == 2 {
		value, kind := p.result(group)
		dst = appendValue(dst, value, kind)
	}
	return dst
}

func (p *extremum) merge(group uint32, r *reader) {
	var c candidate
	c.by, c.kind = r.value()
	if c.by == nil {
		return
	}
	c.pos = r.position()
	if len(p.columns) == 2 {
		c.value, c.valueKind = r.value()
	}
	switch p.ranking {
	case byValue:
		c.number = p.store.parser.rank(c.by, c.kind)
		if r.stored && !p.admits(&c, r) {
			return
		}
	case byKey:
		var err error
		if p.store.key, err = p.keyOf(p.store.key[:0], c.by, c.kind); err != nil {
			r.fail()
			return
		}
		c.key = p.store.key
	}
	p.offer(group, &c)
}

// admits checks a stored value that is ordered by value. Otherwise it fails the reader.
func (p *extremum) admits(c *candidate, r *reader) bool {
	s, isNumber := p.store, c.number.State != decimal.Null
	switch {
	case p.class != nil:
		if err := p.class.admit(c.by, isNumber, s.parser.format, s.wait); err != nil {
			r.refuse(err)
		}
	case !isNumber:
		r.fail()
	case !s.layout.withinLimit(p.part, p.rank, len(c.by)):
		r.refuse(errManyDigits)
	}
	return r.err == nil
}

func (p *extremum) absorb(groups []uint32, other accumulator, from []uint32) {
	o := other.(*extremum)
	heap := o.store.slab
	for i, g := range groups {
		held := o.choices.At(from[i])
		if held.by.null() {
			continue
		}
		c := candidate{pos: held.pos, by: held.by.get(heap), kind: held.by.kind()}
		switch p.ranking {
		case byValue:
			c.number = *o.numbers.At(from[i])
		case byKey:
			c.key = o.keys.At(from[i]).get(heap)
		}
		if len(p.columns) == 2 {
			c.value, c.valueKind = o.result(from[i])
		}
		p.offer(g, &c)
	}
}

func (p *extremum) size(group uint32) int {
	n := 3*maxUintSize + len(p.choices.At(group).by.get(p.store.slab))
	if len(p.columns) == 2 {
		n += maxUintSize + len(p.values.At(group).get(p.store.slab))
	}
	return n
}
