//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// NOTE takes the prefix in r into the lowest and highest so far, and into the AND (R8) and the OR (R9) of all.
#define NOTE(r, lowest, highest) \
	ANDQ    r, R8;      \
	ORQ     r, R9;      \
	CMPQ    r, lowest;  \
	CMOVQCS r, lowest;  \
	CMPQ    highest, r; \
	CMOVQCS r, highest

// It goes from both ends to the middle, so that two chains of comparisons run side by side.
//
// func surveyBMI2(entries *entry, n int) (mask, low, high uint64)
TEXT ·surveyBMI2(SB), NOSPLIT, $0-40
	MOVQ entries+0(FP), SI
	MOVQ n+8(FP), DI
	SHLQ $4, DI
	LEAQ -entry__size(SI)(DI*1), DI
	MOVQ (SI), R8
	MOVQ R8, R9
	MOVQ R8, R10
	MOVQ R8, R11
	MOVQ R8, R12
	MOVQ R8, R13

pair:
	MOVQ (SI), AX
	MOVQ (DI), BX
	NOTE(AX, R10, R11)
	NOTE(BX, R12, R13)
	ADDQ $entry__size, SI
	SUBQ $entry__size, DI
	CMPQ SI, DI
	JLS  pair

	NOTE(R12, R10, R11)
	NOTE(R13, R10, R11)
	XORQ  R8, R9
	PEXTQ R9, R10, R10
	PEXTQ R9, R11, R11
	MOVQ  R9, mask+16(FP)
	MOVQ  R10, low+24(FP)
	MOVQ  R11, high+32(FP)
	RET

// DIGIT sets r to the digit of entry i from SI on.
#define DIGIT(i, r) \
	MOVQ  (i*entry__size)(SI), r; \
	PEXTQ R8, r, r;               \
	SUBQ  R9, r;                  \
	SHRXQ R10, r, r

// TAKE turns the digit in r into the next free offset in its bucket.
#define TAKE(r) \
	MOVL (R11)(r*4), R14; \
	LEAL 1(R14), R15;     \
	MOVL R15, (R11)(r*4); \
	LEAQ (R14)(R14*1), r

// func distributeBMI2(dst *entry, src []entry, ends []uint32, by *digit) (largest uint32)
//
// R11: ends. R12: the end of src. R13: the last place in it with four entries.
TEXT ·distributeBMI2(SB), NOSPLIT, $0-68
	MOVQ by+56(FP), AX
	MOVQ digit_mask(AX), R8
	MOVQ digit_low(AX), R9
	MOVQ digit_shift(AX), R10
	MOVQ ends_base+32(FP), R11
	MOVQ src_base+8(FP), SI
	MOVQ src_len+16(FP), R12
	SHLQ $4, R12
	ADDQ SI, R12
	LEAQ (-4*entry__size)(R12), R13
	JMP  moreToCount

countFour:
	DIGIT(0, AX)
	DIGIT(1, BX)
	DIGIT(2, CX)
	DIGIT(3, DX)
	INCL (R11)(AX*4)
	INCL (R11)(BX*4)
	INCL (R11)(CX*4)
	INCL (R11)(DX*4)
	ADDQ $(4*entry__size), SI

moreToCount:
	CMPQ SI, R13
	JLS  countFour

countOne:
	CMPQ SI, R12
	JEQ  counted
	DIGIT(0, AX)
	INCL (R11)(AX*4)
	ADDQ $entry__size, SI
	JMP  countOne

counted:
	// Counts become starts, eight at a time. Y2: the total so far. Y3: the largest counts. Y4: sevens.
	MOVQ     R11, AX
	MOVQ     ends_len+40(FP), BX
	LEAQ     (AX)(BX*4), BX
	VPXOR    Y2, Y2, Y2
	VPXOR    Y3, Y3, Y3
	VPCMPEQD Y4, Y4, Y4
	VPSRLD   $29, Y4, Y4

sum:
	VMOVDQU    (AX), Y0
	VPMAXUD    Y0, Y3, Y3
	VPSLLDQ    $4, Y0, Y1
	VPADDD     Y0, Y1, Y1
	VPSLLDQ    $8, Y1, Y5
	VPADDD     Y5, Y1, Y1
	VPSHUFD    $0xff, Y1, Y5
	VPERM2I128 $0x08, Y5, Y5, Y5
	VPADDD     Y5, Y1, Y1
	VPSUBD     Y0, Y1, Y0
	VPADDD     Y2, Y0, Y0
	VMOVDQU    Y0, (AX)
	VPERMD     Y1, Y4, Y1
	VPADDD     Y1, Y2, Y2
	ADDQ       $32, AX
	CMPQ       AX, BX
	JCS        sum

	VEXTRACTI128 $1, Y3, X0
	VPMAXUD      X0, X3, X3
	VPSHUFD      $0x4e, X3, X0
	VPMAXUD      X0, X3, X3
	VPSHUFD      $0xb1, X3, X0
	VPMAXUD      X0, X3, X3
	VMOVD        X3, AX
	MOVL         AX, largest+64(FP)
	VZEROUPPER

	MOVQ dst+0(FP), DI
	MOVQ src_base+8(FP), SI
	JMP  moreToMove

moveFour:
	DIGIT(0, AX)
	DIGIT(1, BX)
	DIGIT(2, CX)
	DIGIT(3, DX)
	MOVOU (SI), X0
	MOVOU 16(SI), X1
	MOVOU 32(SI), X2
	MOVOU 48(SI), X3
	TAKE(AX)
	TAKE(BX)
	TAKE(CX)
	TAKE(DX)
	MOVOU X0, (DI)(AX*8)
	MOVOU X1, (DI)(BX*8)
	MOVOU X2, (DI)(CX*8)
	MOVOU X3, (DI)(DX*8)
	ADDQ  $(4*entry__size), SI

moreToMove:
	CMPQ SI, R13
	JLS  moveFour

moveOne:
	CMPQ  SI, R12
	JEQ   done
	DIGIT(0, AX)
	MOVOU (SI), X0
	TAKE(AX)
	MOVOU X0, (DI)(AX*8)
	ADDQ  $entry__size, SI
	JMP   moveOne

done:
	RET
