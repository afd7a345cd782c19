//go:build !(amd64 || arm64) || purego

package rawfile

func shortenKeys(suffixes []byte, shareds, lengths []uint16, previous []byte, keys [][]byte) int {
	return shortenKeysPortable(suffixes, shareds, lengths, previous, keys)
}

func expandKeys(b *Block, t *trailer, rowBytes int) bool { return expandKeysPortable(b, t, rowBytes) }

func bounds(lengths []uint16) (low, high uint16) { return boundsPortable(lengths) }
