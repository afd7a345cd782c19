//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Every routine takes one whole group or more.

// CHANGES marks vector n from SI+1 on.
#define CHANGES(n) \
	VMOVDQU   (32*n)(SI), Y0;       \
	VPCMPEQB  (32*n+1)(SI), Y0, Y0; \
	VPMOVMSKB Y0, AX;               \
	NOTL      AX;                   \
	MOVL      AX, (4*n)(DI)

// func markChangesSIMD(changes []byte, src *byte)
TEXT ·markChangesSIMD(SB), NOSPLIT, $0-32
	MOVQ changes_base+0(FP), DI
	MOVQ changes_len+8(FP), CX
	MOVQ src+24(FP), SI

group:
	CHANGES(0)
	CHANGES(1)
	CHANGES(2)
	CHANGES(3)
	ADDQ $const_groupSize, SI
	ADDQ $(const_groupSize/8), DI
	SUBQ $(const_groupSize/8), CX
	JGT  group
	VZEROUPPER
	RET

// SHUFFLE stores at to the eight bytes that byte n of the marks picks from X0, and advances packed past the marked ones.
#define SHUFFLE(n, to, packed) \
	MOVBLZX n(BX), AX;      \
	VMOVQ   (R8)(AX*8), X1; \
	VPSHUFB X1, X0, X0;     \
	VMOVQ   X0, to;         \
	POPCNTL AX, AX;         \
	ADDQ    AX, packed

#define DROP(n) \
	VMOVQ (8*n)(SI), X0; \
	SHUFFLE(n, (DI), DI)

#define RESTORE(n) \
	VMOVDQU (SI), X0; \
	SHUFFLE(n, (8*n)(DI), SI)

// func dropRepeatsSIMD(dst *byte, changes []byte, src *byte, table *shuffleTable)
TEXT ·dropRepeatsSIMD(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ changes_base+8(FP), BX
	MOVQ changes_len+16(FP), CX
	MOVQ src+32(FP), SI
	MOVQ table+40(FP), R8

four:
	DROP(0)
	DROP(1)
	DROP(2)
	DROP(3)
	ADDQ $32, SI
	ADDQ $4, BX
	SUBQ $4, CX
	JGT  four
	RET

// func restoreRepeatsSIMD(dst *byte, changes []byte, src *byte, table *shuffleTable)
TEXT ·restoreRepeatsSIMD(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ changes_base+8(FP), BX
	MOVQ changes_len+16(FP), CX
	MOVQ src+32(FP), SI
	MOVQ table+40(FP), R8

four:
	RESTORE(0)
	RESTORE(1)
	RESTORE(2)
	RESTORE(3)
	ADDQ $32, DI
	ADDQ $4, BX
	SUBQ $4, CX
	JGT  four
	RET

#define REPEAT(value, x, y) \
	MOVL         $value, DX; \
	VMOVD        DX, x;      \
	VPBROADCASTB x, y

// ALPHABET loads the four rows of the alphabet at AX into Y12 to Y15, and sets Y11 to the mask of low nibbles.
#define ALPHABET \
	VBROADCASTI128 (AX), Y12;   \
	VBROADCASTI128 16(AX), Y13; \
	VBROADCASTI128 32(AX), Y14; \
	VBROADCASTI128 48(AX), Y15; \
	REPEAT(0x0f, X11, Y11)

// IN sets found to all ones where the bytes in Y4, whose low nibbles are in low, are in a row of the alphabet.
#define IN(row, low, found) \
	VPSHUFB  low, row, found; \
	VPCMPEQB Y4, found, found

// CODES sets y to the codes of quarter n, and marks its misses. Y9 and Y10 hold the two bits that choose a row.
#define CODES(n, y) \
	VMOVDQU   (32*n)(SI), Y4; \
	VPAND     Y11, Y4, y;     \
	IN(Y15, y, Y7);           \
	IN(Y13, y, Y5);           \
	IN(Y14, y, Y6);           \
	VPOR      Y7, Y5, Y5;     \
	VPOR      Y7, Y6, Y6;     \
	IN(Y12, y, Y7);           \
	VPOR      Y5, Y7, Y7;     \
	VPOR      Y6, Y7, Y7;     \
	VPMOVMSKB Y7, AX;         \
	NOTL      AX;             \
	MOVL      AX, (4*n)(BX);  \
	VPAND     Y9, Y5, Y5;     \
	VPAND     Y10, Y6, Y6;    \
	VPOR      Y5, y, y;       \
	VPOR      Y6, y, y

// STORE writes the codes in y as quarter n, under two bits of those in Y3. Y8 is the mask of the top two bits.
#define STORE(n, y) \
	VPSLLW  $(6-2*n), Y3, Y4; \
	VPAND   Y8, Y4, Y4;       \
	VPOR    Y4, y, y;         \
	VMOVDQU y, (32*n)(DI)

// func packSIMD(dst, misses *byte, src []byte, letters *alphabet)
TEXT ·packSIMD(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ misses+8(FP), BX
	MOVQ src_base+16(FP), SI
	MOVQ src_len+24(FP), CX
	MOVQ letters+40(FP), AX
	ALPHABET
	REPEAT(0xc0, X8, Y8)
	REPEAT(0x10, X9, Y9)
	REPEAT(0x20, X10, Y10)

group:
	CODES(0, Y0)
	CODES(1, Y1)
	CODES(2, Y2)
	CODES(3, Y3)
	STORE(0, Y0)
	STORE(1, Y1)
	STORE(2, Y2)
	ADDQ $const_groupSize, SI
	ADDQ $const_packedGroup, DI
	ADDQ $(const_groupSize/8), BX
	SUBQ $const_groupSize, CX
	JGT  group
	VZEROUPPER
	RET

// LETTERS writes the bytes of the codes in y, whatever their top two bits, as quarter n.
#define LETTERS(n, y) \
	VPAND     Y11, y, Y4;     \
	VPSLLW    $3, y, Y7;      \
	VPSHUFB   Y4, Y12, Y5;    \
	VPSHUFB   Y4, Y13, Y6;    \
	VPBLENDVB Y7, Y6, Y5, Y5; \
	VPSHUFB   Y4, Y14, Y6;    \
	VPSHUFB   Y4, Y15, Y4;    \
	VPBLENDVB Y7, Y4, Y6, Y6; \
	VPSLLW    $2, y, Y7;      \
	VPBLENDVB Y7, Y6, Y5, Y5; \
	VMOVDQU   Y5, (32*n)(DI)

// LOAD unpacks quarter n, and adds its two bits of the last quarter to Y3.
#define LOAD(n) \
	VMOVDQU (32*n)(SI), Y0;   \
	VPAND   Y8, Y0, Y1;       \
	VPSRLW  $(6-2*n), Y1, Y1; \
	VPOR    Y1, Y3, Y3;       \
	LETTERS(n, Y0)

// func unpackSIMD(dst []byte, src *byte, letters *alphabet)
TEXT ·unpackSIMD(SB), NOSPLIT, $0-40
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ src+24(FP), SI
	MOVQ letters+32(FP), AX
	ALPHABET
	REPEAT(0xc0, X8, Y8)

group:
	VPXOR Y3, Y3, Y3
	LOAD(0)
	LOAD(1)
	LOAD(2)
	LETTERS(3, Y3)
	ADDQ  $const_packedGroup, SI
	ADDQ  $const_groupSize, DI
	SUBQ  $const_groupSize, CX
	JGT   group
	VZEROUPPER
	RET
