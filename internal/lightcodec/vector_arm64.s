//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Every routine takes one whole group or more.

// WEIGHTS gives each byte of V31 the bit that stands for it in a mask, and sets V30 to all ones.
#define WEIGHTS \
	MOVD  $0x8040201008040201, R9; \
	VDUP  R9, V31.D2;              \
	VMOVI $0xff, V30.B16

#define PAIR(a, b) \
	VAND  V31.B16, a.B16, a.B16; \
	VAND  V31.B16, b.B16, b.B16; \
	VADDP b.B16, a.B16, a.B16

// STORE_UNSET stores, and advances to past, a bit for each byte of the group in V16 to V23 that is not set.
#define STORE_UNSET(to) \
	PAIR(V16, V17);                   \
	PAIR(V18, V19);                   \
	PAIR(V20, V21);                   \
	PAIR(V22, V23);                   \
	VADDP  V18.B16, V16.B16, V16.B16; \
	VADDP  V22.B16, V20.B16, V20.B16; \
	VADDP  V20.B16, V16.B16, V16.B16; \
	VEOR   V30.B16, V16.B16, V16.B16; \
	VST1.P [V16.B16], 16(to)

#define LOAD_GROUP(from) \
	VLD1.P 64(from), [V0.B16, V1.B16, V2.B16, V3.B16]; \
	VLD1.P 64(from), [V4.B16, V5.B16, V6.B16, V7.B16]

// func markChangesSIMD(changes []byte, src *byte)
TEXT ·markChangesSIMD(SB), NOSPLIT, $0-32
	MOVD changes_base+0(FP), R0
	MOVD changes_len+8(FP), R1
	MOVD src+24(FP), R2
	ADD  $1, R2, R3
	WEIGHTS

group:
	LOAD_GROUP(R2)
	VLD1.P 64(R3), [V16.B16, V17.B16, V18.B16, V19.B16]
	VLD1.P 64(R3), [V20.B16, V21.B16, V22.B16, V23.B16]
	VCMEQ  V0.B16, V16.B16, V16.B16
	VCMEQ  V1.B16, V17.B16, V17.B16
	VCMEQ  V2.B16, V18.B16, V18.B16
	VCMEQ  V3.B16, V19.B16, V19.B16
	VCMEQ  V4.B16, V20.B16, V20.B16
	VCMEQ  V5.B16, V21.B16, V21.B16
	VCMEQ  V6.B16, V22.B16, V22.B16
	VCMEQ  V7.B16, V23.B16, V23.B16
	STORE_UNSET(R0)
	SUBS   $(const_groupSize/8), R1
	BGT    group
	RET

// MARKS loads the next eight bytes of marks from R1 into R5, and the number of bits in each into R6.
#define MARKS \
	MOVD.P 8(R1), R5;    \
	FMOVD  R5, F2;       \
	VCNT   V2.B8, V2.B8; \
	FMOVD  F2, R6

// SHUFFLE stores at to the eight bytes that byte n of the marks picks from V0, and advances packed past the marked ones.
#define SHUFFLE(n, to, packed) \
	UBFX  $(8*n), R5, $8, R7;     \
	FMOVD (R4)(R7<<3), F1;        \
	VTBL  V1.B8, [V0.B16], V0.B8; \
	FMOVD F0, to;                 \
	UBFX  $(8*n), R6, $8, R7;     \
	ADD   R7, packed

#define DROP(n) \
	FMOVD (8*n)(R3), F0; \
	SHUFFLE(n, (R0), R0)

#define RESTORE(n) \
	FMOVQ (R3), F0; \
	SHUFFLE(n, (8*n)(R0), R3)

// func dropRepeatsSIMD(dst *byte, changes []byte, src *byte, table *shuffleTable)
TEXT ·dropRepeatsSIMD(SB), NOSPLIT, $0-48
	MOVD dst+0(FP), R0
	MOVD changes_base+8(FP), R1
	MOVD changes_len+16(FP), R2
	MOVD src+32(FP), R3
	MOVD table+40(FP), R4

eight:
	MARKS
	DROP(0)
	DROP(1)
	DROP(2)
	DROP(3)
	DROP(4)
	DROP(5)
	DROP(6)
	DROP(7)
	ADD  $64, R3
	SUBS $8, R2
	BGT  eight
	RET

// func restoreRepeatsSIMD(dst *byte, changes []byte, src *byte, table *shuffleTable)
TEXT ·restoreRepeatsSIMD(SB), NOSPLIT, $0-48
	MOVD dst+0(FP), R0
	MOVD changes_base+8(FP), R1
	MOVD changes_len+16(FP), R2
	MOVD src+32(FP), R3
	MOVD table+40(FP), R4

eight:
	MARKS
	RESTORE(0)
	RESTORE(1)
	RESTORE(2)
	RESTORE(3)
	RESTORE(4)
	RESTORE(5)
	RESTORE(6)
	RESTORE(7)
	ADD  $64, R0
	SUBS $8, R2
	BGT  eight
	RET

// IN sets found to all ones where the bytes in v, whose low nibbles are in V8, are in a row of the alphabet.
#define IN(v, row, found) \
	VTBL  V8.B16, [row.B16], found.B16; \
	VCMEQ v.B16, found.B16, found.B16

// CODES turns the bytes in v into their codes, with junk in the top two bits, and sets hit where they have one.
#define CODES(v, hit) \
	VAND V29.B16, v.B16, V8.B16;    \
	IN(v, V24, hit);                \
	IN(v, V25, V9);                 \
	IN(v, V26, V10);                \
	IN(v, V27, V11);                \
	VORR V11.B16, V9.B16, V9.B16;   \
	VORR V11.B16, V10.B16, V10.B16; \
	VORR V9.B16, hit.B16, hit.B16;  \
	VORR V10.B16, hit.B16, hit.B16; \
	VSLI $4, V9.B16, v.B16;         \
	VSLI $5, V10.B16, v.B16

// SPREAD puts the codes in last into the top two bits of a, b and c.
#define SPREAD(last, a, b, c) \
	VUSHR $2, last.B16, V8.B16; \
	VUSHR $4, last.B16, V9.B16; \
	VSLI  $6, last.B16, a.B16;  \
	VSLI  $6, V8.B16, b.B16;    \
	VSLI  $6, V9.B16, c.B16

// func packSIMD(dst, misses *byte, src []byte, letters *alphabet)
TEXT ·packSIMD(SB), NOSPLIT, $0-48
	MOVD  dst+0(FP), R0
	MOVD  misses+8(FP), R1
	MOVD  src_base+16(FP), R2
	MOVD  src_len+24(FP), R3
	MOVD  letters+40(FP), R4
	VLD1  (R4), [V24.B16, V25.B16, V26.B16, V27.B16]
	VMOVI $0x0f, V29.B16
	WEIGHTS

group:
	LOAD_GROUP(R2)
	CODES(V0, V16)
	CODES(V1, V17)
	CODES(V2, V18)
	CODES(V3, V19)
	CODES(V4, V20)
	CODES(V5, V21)
	CODES(V6, V22)
	CODES(V7, V23)
	STORE_UNSET(R1)
	SPREAD(V6, V0, V2, V4)
	SPREAD(V7, V1, V3, V5)
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0)
	VST1.P [V4.B16, V5.B16], 32(R0)
	SUBS   $const_groupSize, R3
	BGT    group
	RET

// GATHER undoes SPREAD for last.
#define GATHER(last, a, b, c) \
	VUSHR $2, c.B16, last.B16; \
	VSRI  $4, b.B16, last.B16; \
	VSRI  $6, a.B16, last.B16

// LETTERS turns the codes in v, whatever their top two bits, into their bytes.
#define LETTERS(v) \
	VAND V29.B16, v.B16, v.B16; \
	VTBL v.B16, [V24.B16, V25.B16, V26.B16, V27.B16], v.B16

// func unpackSIMD(dst []byte, src *byte, letters *alphabet)
TEXT ·unpackSIMD(SB), NOSPLIT, $0-40
	MOVD  dst_base+0(FP), R0
	MOVD  dst_len+8(FP), R1
	MOVD  src+24(FP), R2
	MOVD  letters+32(FP), R4
	VLD1  (R4), [V24.B16, V25.B16, V26.B16, V27.B16]
	VMOVI $0x3f, V29.B16

group:
	VLD1.P 64(R2), [V0.B16, V1.B16, V2.B16, V3.B16]
	VLD1.P 32(R2), [V4.B16, V5.B16]
	GATHER(V6, V0, V2, V4)
	GATHER(V7, V1, V3, V5)
	LETTERS(V0)
	LETTERS(V1)
	LETTERS(V2)
	LETTERS(V3)
	LETTERS(V4)
	LETTERS(V5)
	LETTERS(V6)
	LETTERS(V7)
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0)
	VST1.P [V4.B16, V5.B16, V6.B16, V7.B16], 64(R0)
	SUBS   $const_groupSize, R1
	BGT    group
	RET
