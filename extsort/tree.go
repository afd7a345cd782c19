package extsort

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/word"
)

// A code is an offset-value code (Conner 1977): it describes a key by the first column, of five
// bytes, in which it differs from a smaller key. Of two keys described against the same one, the
// smaller code has the smaller key, and the other code stays right against the winner. So nearly
// every match in the tree is one comparison of two numbers, however much the keys share.
//
// From the top: 8 bits that fall as the column rises, the column's 40 bits, 3 bits for how many
// bytes it has, and 13 bits for the leaf.
type code uint64

const (
	leafBits    = 13
	maxLeaves   = 1 << leafBits
	columnBytes = 5
	rankShift   = 56

	// Ranks 2 to 254 are columns.
	repeatRank = 0 // the same key again
	farRank    = 1 // a column too far in to tell: compare the keys
	firstRank  = 254
	endRank    = 255 // the leaf has no more rows

	farOffset = (firstRank - farRank) * columnBytes
)

func (c code) leaf() int { return int(c & (maxLeaves - 1)) }

// special returns a code that never ties with another leaf's.
func special(rank code, leaf int) code { return rank<<rankShift | code(leaf)<<leafBits | code(leaf) }

// codeAt describes a key that first differs from the smaller one at byte offset.
func codeAt(key []byte, offset, leaf int) code {
	if offset >= farOffset {
		return farRank<<rankShift | code(leaf)
	}
	return nearCode(key, uint(offset)/columnBytes) | code(leaf)
}

// nearCode reads past the end of key, where a block always has bytes to spare.
func nearCode(key []byte, column uint) code {
	start := column * columnBytes
	length := min(uint(len(key))-start, columnBytes)
	value := binary.BigEndian.Uint64(key[start:start+8]) &^ (^uint64(0) >> (length * 8 & 63))
	return code(firstRank-column)<<rankShift | code(value>>8) | code(length)<<leafBits
}

// A tree merges the pieces of a range. It is a tree of losers, with a leaf for each piece.
type tree struct {
	pieces []piece
	base   int    // bytes that all keys of the range share; columns start after them
	codes  []code // of each piece's rows against the row before, and then its end
	leaves []cursor
	losers []code
}

type cursor struct {
	next uint32 // in codes
	ref  rowRef // the row that is in the tree
}

func (t *tree) merge(pieces []piece, order []rowRef) []rowRef {
	t.pieces = pieces
	order = order[:t.encode()]
	// With every leaf at the same depth, the processor can predict the length of the way up.
	width := 1 << bits.Len(uint(len(pieces)-1))
	t.losers = slices.Grow(t.losers[:0], width)[:width]
	winner := t.play(1)
	for done, node := 0, 0; ; node /= 2 {
		if done, node, winner = t.run(order, done, node, winner); node == 0 {
			return order
		}
		winner, t.losers[node] = t.breakTie(winner, t.losers[node])
	}
}

// run takes winner up from node, and then fills order from done on. It stops at the end with node
// 0, or at a node that has a tie. It makes no calls, so all it needs stays in registers.
func (t *tree) run(order []rowRef, done, node int, winner code) (int, int, code) {
	losers := t.losers
	for {
		for ; node > 0; node >>= 1 {
			other := losers[node]
			differ := other ^ winner
			if differ < maxLeaves {
				return done, node, winner
			}
			// The compiler would make a branch of min and max here, which fails half the time.
			_, smaller := bits.Sub64(uint64(other), uint64(winner), 0)
			swap := differ & -code(smaller)
			winner, losers[node] = winner^swap, other^swap
		}
		if done == len(order) {
			return done, 0, winner
		}
		leaf := winner.leaf()
		c := &t.leaves[leaf]
		order[done] = c.ref | rowRef((winner>>rankShift-1)>>32)&repeatBit // if the rank is repeatRank
		winner = t.codes[c.next]
		c.next, c.ref, done = c.next+1, c.ref+1, done+1
		if winner>>rankShift != repeatRank { // a repeat wins wherever the row before it did
			node = (leaf + len(losers)) >> 1
		}
	}
}

// encode fills codes and leaves, and returns the number of rows.
func (t *tree) encode() (rows int) {
	shared := t.pieces[0].slot.Key(t.pieces[0].from)
	for _, p := range t.pieces {
		shared = shared[:word.CommonPrefix(shared, p.slot.Key(p.from))]
		shared = shared[:word.CommonPrefix(shared, p.slot.Key(p.to-1))]
	}
	base, at := len(shared), 0
	t.base, t.leaves = base, t.leaves[:0]
	for leaf, p := range t.pieces {
		t.leaves = append(t.leaves, cursor{uint32(at), refTo(leaf, p.from)})
		block, codes := &p.slot.Block, t.codes[at:at+p.to-p.from]
		for i := range codes[1:] {
			key, shared := block.Key(p.from+1+i), block.Shared(p.from+1+i)
			switch {
			case shared == len(key):
				codes[i] = special(repeatRank, leaf)
			case shared-base < farOffset:
				codes[i] = nearCode(key[base:], uint(shared-base)/columnBytes) | code(leaf)
			default:
				codes[i] = codeAt(key[base:], shared-base, leaf)
			}
		}
		codes[len(codes)-1] = special(endRank, leaf)
		at += len(codes)
	}
	return at
}

// play fills the tree under node with the first rows, and returns the winner.
func (t *tree) play(node int) code {
	if leaf := node - len(t.losers); leaf >= len(t.pieces) {
		return special(endRank, leaf)
	} else if leaf >= 0 {
		return codeAt(t.key(leaf), 0, leaf)
	}
	a, b := t.play(2*node), t.play(2*node+1)
	winner, loser := min(a, b), max(a, b)
	if a^b < maxLeaves {
		winner, loser = t.breakTie(a, b)
	}
	t.losers[node] = loser
	return winner
}

// key returns what follows base in the key that a leaf has in the tree.
func (t *tree) key(leaf int) []byte {
	return t.pieces[leaf].slot.Key(t.leaves[leaf].ref.row())[t.base:]
}

// breakTie decides between codes that differ only in their leaves, and describes the loser against the winner.
func (t *tree) breakTie(a, b code) (winner, loser code) {
	a, b = min(a, b), max(a, b)
	x, y := t.key(a.leaf()), t.key(b.leaf())
	from := (firstRank - int(a>>rankShift)) * columnBytes
	at := from + word.CommonPrefix(x[from:], y[from:])
	switch {
	case at == len(x) && at == len(y):
		return a, special(repeatRank, b.leaf())
	case at == len(x) || at < len(y) && x[at] < y[at]:
		return a, codeAt(y, at, b.leaf())
	}
	return b, codeAt(x, at, a.leaf())
}
