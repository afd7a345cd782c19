//go:build !purego

package text

import "golang.org/x/sys/cpu"

// vector says whether the assembly routines run. Tests clear it to try the portable twins.
var vector = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

func matchPlain(holes []hole, text []byte, i int, values []span) (done, end int) {
	if !vector {
		return matchPlainPortable(holes, text, i, values)
	}
	return matchPlainAVX2(holes, text, i, values)
}

func slicePlainFields(fields [][]byte, text []byte, marks []uint16, stride int) int {
	if !vector {
		return slicePlainFieldsPortable(fields, text, marks, stride)
	}
	_ = marks[(len(fields)-1)*stride+1]
	return slicePlainFieldsAMD64(fields, text, &marks[0], stride)
}

//go:noescape
func slicePlainFieldsAMD64(fields [][]byte, text []byte, marks *uint16, stride int) int

// matchPlainAVX2 relies on the last hole having no value.
//
//go:noescape
func matchPlainAVX2(holes []hole, text []byte, i int, values []span) (done, end int)
