package join

import (
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/tempspace"
)

// A rowFault is an error about the row in hand that does not say yet where that is.
type rowFault struct{ error }

// A badValue is like a rowFault, but --reject may divert its row.
type badValue struct{ error }

func tooLong(what string, limit int) error {
	return rowFault{fmt.Errorf("%s takes more than %s, the limit under this memory cap; raise -S", what, mem.FormatSize(int64(limit)))}
}

// settleFault deals with an error that may be about row i: it diverts the row and returns nil, or says where it is.
func settleFault(b *source.Batch, i int, err error) error {
	if bad, ok := errors.AsType[badValue](err); ok {
		return b.Reject(i, bad.error)
	}
	return locate(b.Where(i), err)
}

// locate puts a place before an error if it is a rowFault.
func locate(where row.Where, err error) error {
	if fault, ok := errors.AsType[rowFault](err); ok {
		return where.Wrap(fault.error)
	}
	return err
}

// isFatal reports whether an error comes from the disk, the memory or a signal. More work would then only fail again,
// so it is no use looking for an error in the input that would go before it.
func (op *operator) isFatal(err error) bool {
	_, ofDisk := errors.AsType[*tempspace.Error](err)
	return ofDisk || errors.Is(err, tempspace.ErrLimit) || errors.Is(err, mem.ErrBudget) || err != nil && op.job.Env.Context.Err() != nil
}
