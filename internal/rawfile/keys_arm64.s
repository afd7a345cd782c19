//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// 128 bytes of ones, then 128 of zeros: a load from 128-n selects the first n bytes.
DATA keep<>+0(SB)/8, $-1
DATA keep<>+8(SB)/8, $-1
DATA keep<>+16(SB)/8, $-1
DATA keep<>+24(SB)/8, $-1
DATA keep<>+32(SB)/8, $-1
DATA keep<>+40(SB)/8, $-1
DATA keep<>+48(SB)/8, $-1
DATA keep<>+56(SB)/8, $-1
DATA keep<>+64(SB)/8, $-1
DATA keep<>+72(SB)/8, $-1
DATA keep<>+80(SB)/8, $-1
DATA keep<>+88(SB)/8, $-1
DATA keep<>+96(SB)/8, $-1
DATA keep<>+104(SB)/8, $-1
DATA keep<>+112(SB)/8, $-1
DATA keep<>+120(SB)/8, $-1
GLOBL keep<>(SB), RODATA|NOPTR, $256

// func shortenKeysSIMD(suffixes *byte, shareds, lengths *uint16, previous []byte, keys [][]byte) (done, size int)
TEXT ·shortenKeysSIMD(SB), NOSPLIT, $0-88
	MOVD suffixes+0(FP), R0
	MOVD shareds+8(FP), R1
	MOVD lengths+16(FP), R2
	MOVD previous_base+24(FP), R3
	MOVD previous_len+32(FP), R4
	MOVD keys_base+48(FP), R5
	MOVD keys_len+56(FP), R6
	MOVD ZR, R7                   // keys done
	MOVD $0x4010040140100401, R8
	VDUP R8, V31.D2

key:
	LDP  (R5), (R8, R9)
	MOVD 16(R5), R10
	ADD  $32, R9, R11
	CMP  R10, R11
	BGT  done
	CMP  R4, R9
	CSEL LT, R9, R4, R4 // the most that it can share
	MOVD R8, R11
	MOVD ZR, R10

compare:
	// R12 gets two bits for each byte, of which the lower is set if the bytes are equal.
	VLD1.P 32(R11), [V0.B16, V1.B16]
	VLD1.P 32(R3), [V2.B16, V3.B16]
	VCMEQ  V2.B16, V0.B16, V0.B16
	VCMEQ  V3.B16, V1.B16, V1.B16
	VAND   V31.B16, V0.B16, V0.B16
	VAND   V31.B16, V1.B16, V1.B16
	VADDP  V1.B16, V0.B16, V0.B16
	VADDP  V0.B16, V0.B16, V0.B16
	FMOVD  F0, R12
	EOR    $0x5555555555555555, R12
	CBNZ   R12, differ
	ADD    $32, R10
	CMP    R4, R10
	BLT    compare

differ:
	RBIT   R12, R12
	CLZ    R12, R12
	ADD    R12>>1, R10
	CMP    R4, R10
	CSEL   GT, R4, R10, R10
	MOVH.P R10, 2(R1)
	MOVH.P R9, 2(R2)
	ADD    R10, R8, R11
	SUB    R10, R9, R10     // the length of the suffix

copy:
	FLDPQ.P 32(R11), (F0, F1)
	FSTPQ.P (F0, F1), 32(R0)
	SUBS    $32, R10
	BGT     copy

	ADD  R10, R0
	MOVD R8, R3
	MOVD R9, R4
	ADD  $24, R5
	ADD  $1, R7
	CMP  R6, R7
	BLT  key

done:
	MOVD suffixes+0(FP), R8
	SUB  R8, R0
	MOVD R7, done+72(FP)
	MOVD R0, size+80(FP)
	RET

#define COLUMN(n, field) (expansion_columns+n*lengthReader__size+field)(R0)

// READER loads the lengthReader of column n, with a pointer for its position.
#define READER(n, at, width, mask, base) \
	MOVD COLUMN(n, lengthReader_at), at;       \
	ADD  R1, at;                               \
	MOVD COLUMN(n, lengthReader_width), width; \
	MOVD COLUMN(n, lengthReader_mask), mask;   \
	MOVD COLUMN(n, lengthReader_base), base

#define NEXT(at, width, mask, base, into) \
	MOVHU (at), into; \
	ADD   width, at;  \
	AND   mask, into; \
	ADD   base, into

// BLEND makes the next 32 bytes of the key, at R25, out of the key before, in v and w, and the suffix, at R24.
// R26 points to the mask of the shared bytes. It advances all three.
#define BLEND(v, w) \
	VLD1.P 32(R26), [V8.B16, V9.B16];   \
	VLD1.P 32(R24), [V10.B16, V11.B16]; \
	VBIF   V8.B16, V10.B16, v.B16;      \
	VBIF   V9.B16, V11.B16, w.B16;      \
	VST1.P [v.B16, w.B16], 32(R25)

// The first 128 bytes of the key before stay in V0 to V7: loading them back would wait for the stores.
//
// R1: the next suffix. R2: the row. R3 to R14: the readers. R15: where the key goes. R16: bytes of payloads.
// R17: the end of the suffixes. R19: rowBytes. R20: shared. R21, R22: the lengths of the key and of the one before.
//
// func expandKeysSIMD(x *expansion) bool
TEXT ·expandKeysSIMD(SB), NOSPLIT, $0-9
	MOVD x+0(FP), R0
	MOVD expansion_stored(R0), R1
	MOVD expansion_rows(R0), R2
	READER(const_sharedColumn, R3, R4, R5, R6)
	READER(const_keyColumn, R7, R8, R9, R10)
	READER(const_payloadColumn, R11, R12, R13, R14)
	MOVD expansion_at(R0), R15
	MOVD ZR, R16
	MOVD expansion_suffixBytes(R0), R17
	ADD  R1, R17
	MOVD expansion_rowBytes(R0), R19
	MOVD ZR, R22
	MOVD $keep<>+128(SB), R23
	MOVB ZR, ret+8(FP)

row:
	NEXT(R3, R4, R5, R6, R20)
	NEXT(R7, R8, R9, R10, R21)
	CMP  R22, R20
	BGT  done
	CMP  R21, R20
	BGT  done
	MOVW R15, Place_Key(R2)
	MOVW R16, Place_Payload(R2)
	MOVW R20, Place_Shared(R2)
	NEXT(R11, R12, R13, R14, R26)
	ADD  R26, R16

	MOVD expansion_buf(R0), R25
	ADD  R15, R25
	ADD  R21, R15
	CMP  R19, R15
	BGT  done
	SUB  R20, R1, R24           // where the key would start if its suffix were all of it
	ADD  R21, R24, R1
	CMP  R17, R1
	BHI  done

	SUB R20, R23, R26
	CMP $32, R21
	BGT long
	BLEND(V0, V1)

next:
	MOVD R21, R22
	ADD  $Place__size, R2
	MOVD expansion_rowsEnd(R0), R26
	CMP  R26, R2
	BNE  row
	MOVD R15, expansion_at(R0)
	MOVD expansion_stored(R0), R26
	SUB  R26, R1
	MOVD R1, expansion_taken(R0)
	MOVD R16, expansion_payload(R0)
	MOVD $1, R26
	MOVB R26, ret+8(FP)

done:
	RET

long:
	SUBS $128, R20     // from here on, the bytes shared past those in registers
	BLE  blend
	SUB  $128, R23, R26

blend:
	BLEND(V0, V1)
	BLEND(V2, V3)
	BLEND(V4, V5)
	BLEND(V6, V7)
	CMP $128, R21
	BLE next
	CMP $0, R20
	BLE suffix
	SUB R22, R25, R26
	ADD R20, R24

copyShared:
	FLDPQ.P 32(R26), (F8, F9)
	FSTPQ.P (F8, F9), 32(R25)
	SUBS    $32, R20
	BGT     copyShared
	ADD     R20, R25

suffix:
	FLDPQ.P 32(R24), (F8, F9)
	FSTPQ.P (F8, F9), 32(R25)
	CMP     R1, R24
	BLO     suffix
	B       next

// Go's assembler lacks these, for halves. They take the numbers of registers.
#define VUMINV(n, d) WORD $(0x6e71a800 | n<<5 | d)
#define VUMAXV(n, d) WORD $(0x6e70a800 | n<<5 | d)

// func boundsSIMD(lengths []uint16) (low, high uint16)
TEXT ·boundsSIMD(SB), NOSPLIT, $0-28
	MOVD lengths_base+0(FP), R0
	MOVD lengths_len+8(FP), R1
	ADD  R1<<1, R0, R1
	SUB  $16, R1                // the last vector, which may overlap the one before
	VLD1 (R1), [V0.H8]
	VMOV V0.B16, V1.B16

vector:
	VLD1.P 16(R0), [V2.H8]
	VUMIN  V2.H8, V0.H8, V0.H8
	VUMAX  V2.H8, V1.H8, V1.H8
	CMP    R1, R0
	BLO    vector

	VUMINV(0, 0)
	VUMAXV(1, 1)
	VMOV V0.H[0], R0
	VMOV V1.H[0], R1
	MOVH R0, low+24(FP)
	MOVH R1, high+26(FP)
	RET
