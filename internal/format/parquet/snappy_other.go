//go:build !amd64 || purego

package parquet

import "github.com/klauspost/compress/s2"

// unsnappy decodes a block that claims the length of dst.
func unsnappy(dst, block []byte) error {
	_, err := s2.Decode(dst, block)
	return err
}
