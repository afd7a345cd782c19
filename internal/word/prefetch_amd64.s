//go:build !purego

#include "textflag.h"

// func Prefetch(list [][]byte)
TEXT ·Prefetch(SB), NOSPLIT, $0-24
	MOVQ  list_base+0(FP), SI
	MOVQ  list_len+8(FP), CX
	TESTQ CX, CX
	JZ    done

next:
	MOVQ       (SI), AX
	MOVQ       8(SI), DX
	PREFETCHT0 (AX)
	PREFETCHT0 -1(AX)(DX*1)
	SHRQ       $1, DX
	PREFETCHT0 (AX)(DX*1)
	ADDQ       $24, SI
	DECQ       CX
	JNZ        next

done:
	RET
