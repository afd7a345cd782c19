package mergesort

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/swar"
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

// lessMask is all ones if a < b, else zero. The compiler would make a branch of min and max, which fails half the time.
func lessMask(a, b code) code {
	_, borrow := bits.Sub64(uint64(a), uint64(b), 0)
	return -code(borrow)
}

// special returns a code that never ties with another leaf's.
func special(rank code, leaf int) code { return rank<<rankShift | code(leaf)<<leafBits | code(leaf) }

// codeAt describes a key that first differs from the smaller one at byte offset. It reads past the
// end of key, where a block always has bytes to spare.
func codeAt(key []byte, offset, leaf int) code {
	if offset >= farOffset {
		return farRank<<rankShift | code(leaf)
	}
	column := uint(offset) / columnBytes
	start := column * columnBytes
	length := min(uint(len(key))-start, columnBytes)
	value := binary.BigEndian.Uint64(key[start:start+8]) &^ (^uint64(0) >> (length * 8 & 63))
	return code(firstRank-column)<<rankShift | code(value>>8) | code(length)<<leafBits | code(leaf)
}

// A piece is a span as the tree reads it, with the block's layout at hand.
type piece struct {
	buf      []byte
	places   []rawfile.Place
	from, to int
}

func (p *piece) key(row int) []byte {
	two := p.places[row : row+2]
	return p.buf[two[0].Key:two[1].Key]
}

func (p *piece) payload(row int) []byte {
	two := p.places[row : row+2]
	return p.buf[two[0].Payload:two[1].Payload]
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
	next code   // of the row after ref, loaded ahead of its use
	at   uint32 // where that is in codes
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
		done, node, winner = runTree(t, order, done, node, winner)
		if node == 0 {
			return order
		}
		winner, t.losers[node] = t.breakTie(winner, t.losers[node])
	}
}

// encode fills codes and leaves, and returns the number of rows.
func (t *tree) encode() (rows int) {
	shared := t.pieces[0].key(t.pieces[0].from)
	for i := range t.pieces {
		p := &t.pieces[i]
		shared = shared[:min(swar.CommonPrefix(shared, p.key(p.from)), swar.CommonPrefix(shared, p.key(p.to-1)))]
	}
	t.base = len(shared)
	t.leaves = slices.Grow(t.leaves[:0], len(t.pieces))
	for leaf := range t.pieces {
		p := &t.pieces[leaf]
		codes := t.codes[rows : rows+p.to-p.from]
		encodeRows(codes[:len(codes)-1], p.buf, p.places[p.from+1:p.to+1], t.base, leaf)
		codes[len(codes)-1] = special(endRank, leaf)
		t.leaves = append(t.leaves, cursor{codes[0], uint32(rows), refTo(leaf, p.from)})
		rows += len(codes)
	}
	return rows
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
	return t.pieces[leaf].key(t.leaves[leaf].ref.row())[t.base:]
}

// breakTie decides between codes that differ only in their leaves, and describes the loser against the winner.
// The assembly of runTree has its twin.
func (t *tree) breakTie(a, b code) (winner, loser code) {
	a, b = min(a, b), max(a, b)
	x, y := t.key(a.leaf()), t.key(b.leaf())
	from := (firstRank - int(a>>rankShift)) * columnBytes
	at := from + swar.CommonPrefix(x[from:], y[from:])
	if at == len(x) && at == len(y) {
		return a, special(repeatRank, b.leaf())
	}
	nextA, nextB := codeAt(x, at, a.leaf()), codeAt(y, at, b.leaf())
	if at >= farOffset {
		if bytes.Compare(x[at:], y[at:]) < 0 {
			return a, nextB
		}
		return b, nextA
	}
	bWins := lessMask(nextB, nextA)
	return a ^ (a^b)&bWins, nextB ^ (nextA^nextB)&bWins
}
