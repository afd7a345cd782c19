package state

import (
	"iter"
	"math/big"
	"math/bits"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/mem"
)

// A wideTerm is a part of a sum that does not fit 128 bits. It lies in the slab, followed by its words.
//
// A sum has a list of them, one for each size class of what was added. So adding a number takes time in
// proportion to its own length, and not to that of the longest number so far.
type wideTerm struct {
	next        slab.Ref
	room, words int32
	scale       int32
	class       uint8
	negative    bool
}

const (
	wordSize   = bits.UintSize / 8
	wordDigits = (bits.UintSize*30103 + 99999) / 100000 // log10(2) is 0.30103
)

// sizeClass is one for all numbers of up to 16 words, and the next for each factor of four.
func sizeClass(x *exact) uint8 {
	return uint8(bits.Len(uint(len(x.coef.Bits())+x.scale/wordDigits)/16)+1) / 2
}

// A heldTerm is a wideTerm with its words.
type heldTerm struct {
	*wideTerm
	storage []big.Word
}

// termSize returns the bytes of a term with room for so many words.
func termSize(room int) int { return slab.SizeOf[wideTerm]() + room*wordSize }

func (t heldTerm) load(calc *calculator) *exact {
	x := calc.next(int(t.scale))
	x.coef.SetBits(append(x.coef.Bits()[:0], t.storage[:t.words]...))
	if t.negative {
		x.coef.Neg(&x.coef)
	}
	return x
}

func (a *adder) term(ref slab.Ref) heldTerm {
	held := a.store.slab.At(ref)
	return heldTerm{&mem.View[wideTerm](held)[0], mem.View[big.Word](held[termSize(0):])}
}

func (a *adder) wideTerms(s *sum) iter.Seq[heldTerm] {
	return func(yield func(heldTerm) bool) {
		for ref := s.wide; ref != 0 && yield(a.term(ref)); {
			ref = a.term(ref).next
		}
	}
}

// addWide adds x, which came from the store's calculator, to the term of its size class.
func (a *adder) addWide(s *sum, x *exact) {
	s.places = max(s.places, 1)
	class, link := sizeClass(x), &s.wide
	for *link != 0 && a.term(*link).class != class {
		link = &a.term(*link).next
	}
	head := wideTerm{class: class}
	if *link != 0 {
		calc := &a.store.calc
		head = *a.term(*link).wideTerm
		x = calc.add(x, a.term(*link).load(calc))
	}
	words := x.coef.Bits()
	if *link == 0 || int(head.room) < len(words) {
		a.store.slab.Free(*link, termSize(int(head.room)))
		head.room = int32(len(words) + len(words)/4 + 1) // so that a growing sum seldom moves
		*link = a.store.slab.Alloc(termSize(int(head.room)))
	}
	head.words, head.scale, head.negative = int32(len(words)), int32(x.scale), x.coef.Sign() < 0
	*a.term(*link).wideTerm = head
	copy(a.term(*link).storage, words)
}
