//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// FETCH prefetches the slice whose header is at r. It uses R20 to R22.
#define FETCH(r) \
	LDP  (r), (R20, R21);  \
	PRFM (R20), PLDL1KEEP; \
	ADD  R21>>1, R20, R22; \
	ADD  R21, R20;         \
	PRFM (R22), PLDL1KEEP; \
	SUB  $1, R20;          \
	PRFM (R20), PLDL1KEEP

// func Prefetch(list [][]byte)
TEXT ·Prefetch(SB), NOSPLIT, $0-24
	MOVD list_base+0(FP), R0
	MOVD list_len+8(FP), R1
	CBZ  R1, done

next:
	FETCH(R0)
	ADD  $24, R0
	SUB  $1, R1
	CBNZ R1, next

done:
	RET

// EACH_RECORD prefetches the first and the last byte of each record in the given way.
// R0 is the memory, R1 the stride, R2 the width, and R3 the list of R4 records.
#define EACH_RECORD(way) \
	SUB     $1, R2         \
	CBZ     R4, done       \
next:                      \
	MOVWU.P 4(R3), R5      \
	MADD    R1, R0, R5, R5 \
	PRFM    (R5), way      \
	ADD     R2, R5         \
	PRFM    (R5), way      \
	SUB     $1, R4         \
	CBNZ    R4, next       \
done:

// func PrefetchRecords(memory []byte, stride, width int, records []uint32)
TEXT ·PrefetchRecords(SB), NOSPLIT, $0-64
	MOVD memory_base+0(FP), R0
	MOVD stride+24(FP), R1
	MOVD width+32(FP), R2
	MOVD records_base+40(FP), R3
	MOVD records_len+48(FP), R4
	EACH_RECORD(PLDL1KEEP)
	RET

// func prefetchRecordsToWrite(memory []byte, stride, width int, records []uint32)
TEXT ·prefetchRecordsToWrite(SB), NOSPLIT, $0-64
	MOVD memory_base+0(FP), R0
	MOVD stride+24(FP), R1
	MOVD width+32(FP), R2
	MOVD records_base+40(FP), R3
	MOVD records_len+48(FP), R4
	EACH_RECORD(PSTL1KEEP)
	RET

// func CommonPrefix(a, b []byte) int
TEXT ·CommonPrefix(SB), NOSPLIT, $0-56
	MOVD a_base+0(FP), R0
	MOVD b_base+24(FP), R1
	MOVD a_len+8(FP), R2
	MOVD b_len+32(FP), R5
	CMP  R5, R2
	CSEL GT, R5, R2, R2    // R2: the most that they can share
	MOVD a_cap+16(FP), R3
	MOVD b_cap+40(FP), R5
	CMP  R5, R3
	CSEL GT, R5, R3, R3
	SUB  $32, R3           // R3: the last offset at which 32 bytes of both can be loaded
	MOVD ZR, R4
	MOVD $0x4010040140100401, R5
	VDUP R5, V31.D2

vector:
	// R5 gets two bits for each byte, of which the lower is set if the bytes are equal.
	CMP    R3, R4
	BGT    bytes
	VLD1.P 32(R0), [V0.B16, V1.B16]
	VLD1.P 32(R1), [V2.B16, V3.B16]
	VCMEQ  V2.B16, V0.B16, V0.B16
	VCMEQ  V3.B16, V1.B16, V1.B16
	VAND   V31.B16, V0.B16, V0.B16
	VAND   V31.B16, V1.B16, V1.B16
	VADDP  V1.B16, V0.B16, V0.B16
	VADDP  V0.B16, V0.B16, V0.B16
	FMOVD  F0, R5
	EOR    $0x5555555555555555, R5
	CBNZ   R5, differ
	ADD    $32, R4
	CMP    R2, R4
	BLT    vector

differ:
	// If none differs this adds 32, and is past the most.
	RBIT R5, R5
	CLZ  R5, R5
	ADD  R5>>1, R4
	CMP  R2, R4
	CSEL GT, R2, R4, R4

done:
	MOVD R4, ret+48(FP)
	RET

bytes:
	CMP     R2, R4
	BGE     done
	MOVBU.P 1(R0), R5
	MOVBU.P 1(R1), R6
	CMP     R5, R6
	BNE     done
	ADD     $1, R4
	B       bytes

// AHEAD is the distance, in the list, at which slices are fetched: about as many misses as a core can have under way.
#define AHEAD (12*24)

// COPY moves the 32 bytes at an offset from R10 to R13.
#define COPY(offset) \
	ADD   offset, R10, R20; \
	ADD   offset, R13, R21; \
	FLDPQ (R20), (F0, F1);  \
	FSTPQ (F0, F1), (R21)

// func joinSIMD(dst *byte, list [][]byte, j *Joint) (n, size int)
//
// R1: the slice in the list. R2: the list's last. R8: the size so far. For a slice: R10 its bytes, R11 their number, R13 their place.
TEXT ·joinSIMD(SB), NOSPLIT, $0-56
	MOVD  dst+0(FP), R0
	MOVD  list_base+8(FP), R1
	MOVD  list_len+16(FP), R2
	MOVD  j+32(FP), R3
	MOVD  Joint_Limit(R3), R4
	MOVD  Joint_StopLen(R3), R5
	MOVD  Joint_EndLen(R3), R6
	MOVBU Joint_End(R3), R7
	SUB   $1, R2
	ADD   R2<<1, R2
	ADD   R2<<3, R1, R2
	MOVD  ZR, R8
	MOVD  ZR, R9
	MOVD  $32, R16
	MOVD  $64, R17
	MOVD  R1, R3
	ADD   $AHEAD, R1, R10

first:
	FETCH(R3)
	ADD $24, R3
	CMP R2, R3
	BHI slice
	CMP R10, R3
	BLO first

slice:
	ADD   $AHEAD, R1, R3
	CMP   R2, R3
	CSEL  HI, R2, R3, R3
	FETCH(R3)
	LDP   (R1), (R10, R11)
	ADD   R11, R8, R12
	CMP   R4, R12
	BGE   done
	CMP   R5, R11
	BEQ   done
	ADD   R8, R0, R13
	CMP   $32, R11
	BHI   longer
	MOVD  16(R1), R14
	CMP   $32, R14
	BLO   bytes
	FLDPQ (R10), (F0, F1)
	FSTPQ (F0, F1), (R13)

copied:
	MOVB R7, (R0)(R12)
	ADD  R6, R12, R8
	ADD  $1, R9
	ADD  $24, R1
	CMP  R2, R1
	BLS  slice

done:
	MOVD R9, n+40(FP)
	MOVD R8, size+48(FP)
	RET

longer:
	// Up to 128 bytes are four copies, which overlap as much as they must: lengths vary too much for a loop to be predicted.
	SUB   $32, R11
	CMP   $96, R11
	BHI   long
	CMP   $32, R11
	CSEL  LO, R11, R16, R14
	CMP   $64, R11
	CSEL  LO, R11, R17, R15
	FLDPQ (R10), (F0, F1)
	FSTPQ (F0, F1), (R13)
	COPY(R14)
	COPY(R15)
	COPY(R11)
	B     copied

long:
	MOVD ZR, R14

more:
	COPY(R14)
	ADD $32, R14
	CMP R11, R14
	BLO more
	COPY(R11)
	B   copied

bytes:
	CBZ   R11, copied
	SUB   $1, R11
	MOVBU (R10)(R11), R14
	MOVB  R14, (R13)(R11)
	B     bytes
