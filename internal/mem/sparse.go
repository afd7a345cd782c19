package mem

import (
	"fmt"

	"github.com/xsort/xsort/internal/mapped"
)

// Sparse is address space for a buffer whose final size is not known ahead. Only the pages that are touched take
// memory, and Free returns them at once. It is not charged: the stage that uses it declares the most that it
// touches in its Need, as it does for the heap.
type Sparse struct{ mappings [][]byte }

// Map returns n zeroed bytes, which stay valid until Free.
func (s *Sparse) Map(n int) ([]byte, error) {
	mapping, err := mapMemory(wholePages(n))
	if err != nil {
		return nil, fmt.Errorf("the system refuses %s: %w", FormatSize(int64(n)), err)
	}
	keepPagesSmall(mapping)
	mapped.Count.Add(1)
	s.mappings = append(s.mappings, mapping)
	return mapping[:n:n], nil
}

// Free gives back all that was mapped. The Sparse may be used again.
func (s *Sparse) Free() {
	for _, mapping := range s.mappings {
		unmapMemory(mapping)
	}
	mapped.Count.Add(-int64(len(s.mappings)))
	s.mappings = nil
}
