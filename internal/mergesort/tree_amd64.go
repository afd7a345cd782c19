//go:build !purego

package mergesort

import "github.com/xsort/xsort/internal/rawfile"

// tree_other.go has these in Go, and says what they do.

//go:noescape
func encodeRows(codes []code, buf []byte, places []rawfile.Place, base, leaf int)

//go:noescape
func runTree(t *tree, order []rowRef, done, node int, winner code) (doneNow, tieAt int, winnerNow code)
