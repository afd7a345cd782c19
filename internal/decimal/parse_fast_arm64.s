//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Sixteen bytes read at offset n shuffle a vector so that its first n bytes come last, after zeros.
DATA slide<>+0(SB)/8, $0x8080808080808080
DATA slide<>+8(SB)/8, $0x8080808080808080
DATA slide<>+16(SB)/8, $0x0706050403020100
DATA slide<>+24(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL slide<>(SB), RODATA|NOPTR, $32

// Sixteen bytes read at offset n select all but the last n.
DATA front<>+0(SB)/8, $-1
DATA front<>+8(SB)/8, $-1
GLOBL front<>(SB), RODATA|NOPTR, $32

// Go's assembler lacks these. They take the numbers of registers, and a size: 0 for bytes, 1 for halves, 2 for words.
#define VCMHI(m, n, d) WORD $(0x6e203400 | m<<16 | n<<5 | d)
#define VSHRN4(n, d) WORD $(0x0f0c8400 | n<<5 | d)
#define VMUL(size, m, n, d) WORD $(0x4e209c00 | size<<22 | m<<16 | n<<5 | d)
#define VUADDLP(size, n, d) WORD $(0x6e202800 | size<<22 | n<<5 | d)

// OTHERS sets R7 to four bits for each byte of V0, which are set if it is no digit.
#define OTHERS \
	VCMHI(21, 0, 1); \
	VSHRN4(1, 1);    \
	FMOVD F1, R7

// func parseShortSIMD(texts [][]byte, out *Number, mark byte) int
//
// For a text: R4 its digits and mark, R5 their number, R6 one if it is negative, R8 its decimals.
TEXT ·parseShortSIMD(SB), NOSPLIT, $0-48
	MOVD  texts_base+0(FP), R0
	MOVD  texts_len+8(FP), R1
	MOVD  out+24(FP), R2
	MOVBU mark+32(FP), R3
	VMOVI $'0', V20.B16
	VMOVI $9, V21.B16
	MOVD  $0x010a, R4
	VDUP  R4, V22.H8
	MOVD  $0x00010064, R4
	VDUP  R4, V23.S4
	MOVD  $0x0000000100002710, R4
	VDUP  R4, V24.D2
	VMOVI $0, V25.B16
	MOVD  $slide<>(SB), R11
	MOVD  $front<>(SB), R12
	MOVD  $(const_Small<<32), R13
	MOVD  $100000000, R14

text:
	LDP   (R0), (R4, R5)
	MOVD  16(R0), R7
	CMP   $17, R7
	BLO   other
	MOVBU (R4), R7
	CMP   $'-', R7
	CSET  EQ, R6
	SUB   R6, R5
	ADD   R6, R4
	SUB   $1, R5, R9
	CMP   $16, R9
	BHS   done

	ADD   R5, R11, R7
	FMOVQ (R4), F0
	FMOVQ (R7), F1
	VSUB  V20.B16, V0.B16, V0.B16
	VTBL  V1.B16, [V0.B16], V0.B16
	OTHERS
	MOVD  ZR, R8
	CBZ   R7, digits

	// The last byte that is no digit must be the only one, and the mark. The whole part moves up by a byte, over it.
	CBZ   R9, done
	CLZ   R7, R8
	LSL   R8, R7
	LSL   $4, R7
	CBNZ  R7, done
	LSR   $2, R8
	SUB   R8, R9
	MOVBU (R4)(R9), R7
	CMP   R3, R7
	BNE   done
	ADD   R8, R12, R7
	FMOVQ (R7), F1
	VEXT  $15, V0.B16, V25.B16, V2.B16
	VBIT  V1.B16, V2.B16, V0.B16

digits:
	VMUL(0, 22, 0, 0)
	VUADDLP(0, 0, 0)
	VMUL(1, 23, 0, 0)
	VUADDLP(1, 0, 0)
	VMUL(2, 24, 0, 0)
	VUADDLP(2, 0, 0)
	FMOVD F0, R7
	VMOV  V0.D[1], R4
	MADD  R14, R4, R7, R4
	CMP   $0, R6
	CNEG  NE, R4, R4
	ORR   R13, R8

store:
	MOVD R4, Number_Coef(R2)
	MOVD R8, Number_Scale(R2) // and its state
	ADD  $24, R0
	ADD  $Number__size, R2
	SUB  $1, R1
	CBNZ R1, text

done:
	MOVD texts_len+8(FP), R7
	SUB  R1, R7
	MOVD R7, ret+40(FP)
	RET

other:
	MOVD ZR, R8
	CBZ  R4, store // null
	B    done
