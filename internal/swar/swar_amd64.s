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

// EACH_RECORD runs an instruction on the first byte of each record, (DI)(AX*1), and another on the last, (DX)(AX*1).
// DI is the memory, BX the stride, DX the width, and SI the list of CX records.
#define EACH_RECORD(first, last) \
	LEAQ  -1(DI)(DX*1), DX \
	TESTQ CX, CX           \
	JZ    done             \
next:                      \
	MOVL  (SI), AX         \
	IMULQ BX, AX           \
	first                  \
	last                   \
	ADDQ  $4, SI           \
	DECQ  CX               \
	JNZ   next             \
done:

// func PrefetchRecords(memory []byte, stride, width int, records []uint32)
TEXT ·PrefetchRecords(SB), NOSPLIT, $0-64
	MOVQ memory_base+0(FP), DI
	MOVQ stride+24(FP), BX
	MOVQ width+32(FP), DX
	MOVQ records_base+40(FP), SI
	MOVQ records_len+48(FP), CX
	EACH_RECORD(PREFETCHT0 (DI)(AX*1), PREFETCHT0 (DX)(AX*1))
	RET

// func prefetchRecordsToWrite(memory []byte, stride, width int, records []uint32)
TEXT ·prefetchRecordsToWrite(SB), NOSPLIT, $0-64
	MOVQ memory_base+0(FP), DI
	MOVQ stride+24(FP), BX
	MOVQ width+32(FP), DX
	MOVQ records_base+40(FP), SI
	MOVQ records_len+48(FP), CX
	EACH_RECORD(LONG $0x070c0d0f, LONG $0x020c0d0f) // PREFETCHW, which the assembler lacks
	RET

// func CommonPrefix(a, b []byte) int
TEXT ·CommonPrefix(SB), NOSPLIT, $0-56
	MOVQ    a_base+0(FP), SI
	MOVQ    b_base+24(FP), DI
	MOVQ    a_len+8(FP), CX     // CX: the most that they can share
	CMPQ    CX, b_len+32(FP)
	CMOVQGT b_len+32(FP), CX
	MOVQ    a_cap+16(FP), DX    // DX: the last offset at which 32 bytes of both can be loaded
	CMPQ    DX, b_cap+40(FP)
	CMOVQGT b_cap+40(FP), DX
	SUBQ    $32, DX
	XORL    AX, AX

vector:
	CMPQ     AX, DX
	JGT      bytes
	MOVOU    (SI)(AX*1), X0
	MOVOU    (DI)(AX*1), X1
	MOVOU    16(SI)(AX*1), X2
	MOVOU    16(DI)(AX*1), X3
	PCMPEQB  X1, X0
	PCMPEQB  X3, X2
	PMOVMSKB X0, BX
	PMOVMSKB X2, R8
	SHLL     $16, R8
	ORL      R8, BX
	NOTQ     BX                 // bit 32 is set, so this counts up to 32
	BSFQ     BX, BX
	CMPL     BX, $32
	JNE      differ
	ADDQ     $32, AX
	CMPQ     AX, CX
	JLT      vector
	XORL     BX, BX

differ:
	ADDQ    BX, AX
	CMPQ    AX, CX
	CMOVQGT CX, AX

done:
	MOVQ AX, ret+48(FP)
	RET

bytes:
	CMPQ AX, CX
	JGE  done
	MOVB (SI)(AX*1), BX
	CMPB BX, (DI)(AX*1)
	JNE  done
	INCQ AX
	JMP  bytes
