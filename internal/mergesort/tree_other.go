//go:build !amd64 || purego

package mergesort

import "github.com/xsort/xsort/internal/rawfile"

// encodeRows fills codes with those of the rows that start at places, each against the row before it.
func encodeRows(codes []code, buf []byte, places []rawfile.Place, base, leaf int) {
	for i := range codes {
		key, shared := buf[places[i].Key:places[i+1].Key], int(places[i].Shared)
		if shared == len(key) {
			codes[i] = special(repeatRank, leaf)
		} else {
			codes[i] = codeAt(key[base:], shared-base, leaf)
		}
	}
}

// runTree takes winner up from node, and then fills order from done on. It stops at the end with node
// 0, or at a node that has a tie for breakTie. It makes no calls, so all it needs stays in registers.
func runTree(t *tree, order []rowRef, done, node int, winner code) (int, int, code) {
	losers := t.losers
	for {
		for ; node > 0; node >>= 1 {
			other := losers[node]
			differ := other ^ winner
			if differ < maxLeaves {
				return done, node, winner
			}
			swap := differ & lessMask(other, winner)
			winner, losers[node] = winner^swap, other^swap
		}
		if done == len(order) {
			return done, 0, winner
		}
		leaf := winner.leaf()
		c := &t.leaves[leaf]
		order[done] = c.ref | rowRef((winner>>rankShift-1)>>32)&repeatBit // if the rank is repeatRank
		done++
		winner = c.next
		c.at++
		c.ref++
		c.next = t.codes[c.at]
		if winner>>rankShift != repeatRank { // a repeat wins wherever the row before it did
			node = (leaf + len(losers)) >> 1
		}
	}
}
