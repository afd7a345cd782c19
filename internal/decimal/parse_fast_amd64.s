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

// SPLAT fills a vector with a 32-bit value. It uses AX.
#define SPLAT(value, x) \
	MOVL         $(value), AX; \
	VMOVD        AX, x;        \
	VPBROADCASTD x, x

// func parseShortSIMD(texts [][]byte, out *Number, mark byte) int
//
// For a text: SI its digits and mark, CX their number, R8 all ones if it is negative, DX its decimals.
TEXT ·parseShortSIMD(SB), NOSPLIT, $0-48
	MOVQ         texts_base+0(FP), R9
	MOVQ         texts_len+8(FP), R10
	MOVQ         out+24(FP), DI
	MOVBLZX      mark+32(FP), AX
	SUBL         $'0', AX
	VMOVD        AX, X13
	VPBROADCASTB X13, X13
	SPLAT(0x30303030, X12)
	SPLAT(0x76767676, X11)
	SPLAT(0x010a010a, X10)
	SPLAT(0x00010064, X9)
	SPLAT(0x00012710, X8)
	LEAQ         slide<>(SB), R11
	LEAQ         front<>(SB), R12
	MOVQ         $(const_Small<<32), R13

text:
	CMPQ  16(R9), $17
	JCS   other
	MOVQ  (R9), SI
	MOVQ  8(R9), CX
	XORL  R8, R8
	CMPB  (SI), $'-'
	SETEQ R8
	SUBQ  R8, CX
	LEAQ  -1(CX), AX
	CMPQ  AX, $16
	JCC   done

	VMOVDQU   (SI)(R8*1), X0
	NEGQ      R8
	VPSUBB    X12, X0, X0
	VPSHUFB   (R11)(CX*1), X0, X0
	VPCMPEQB  X13, X0, X1
	VPMOVMSKB X1, AX
	XORL      DX, DX
	TESTL     AX, AX
	JEQ       digits

	// The whole part moves up by a byte, over the mark.
	CMPL      CX, $1
	JEQ       done
	TZCNTL    AX, DX
	XORL      $15, DX
	VMOVDQU   (R12)(DX*1), X1
	VPSLLDQ   $1, X0, X2
	VPBLENDVB X1, X2, X0, X0

digits:
	VPADDUSB   X11, X0, X1
	VPMOVMSKB  X1, AX
	TESTL      AX, AX
	JNE        done
	VPMADDUBSW X10, X0, X0
	VPMADDWD   X9, X0, X0
	VPACKUSDW  X0, X0, X0
	VPMADDWD   X8, X0, X0
	VMOVQ      X0, AX
	MOVL       AX, BX
	SHRQ       $32, AX
	IMUL3Q     $100000000, BX, BX
	ADDQ       BX, AX
	XORQ       R8, AX
	SUBQ       R8, AX
	ORQ        R13, DX

store:
	MOVQ AX, Number_Coef(DI)
	MOVQ DX, Number_Scale(DI) // and its state
	ADDQ $24, R9
	ADDQ $Number__size, DI
	SUBQ $1, R10
	JNE  text

done:
	MOVQ texts_len+8(FP), AX
	SUBQ R10, AX
	MOVQ AX, ret+40(FP)
	RET

other:
	XORL DX, DX
	MOVQ (R9), AX
	TESTQ AX, AX
	JEQ  store                // null
	JMP  done
