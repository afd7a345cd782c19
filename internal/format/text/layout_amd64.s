//go:build !purego

// The AVX2 twin of matchPlainPortable in layout.go.

#include "go_asm.h"
#include "textflag.h"

// The bytes that the routine compares with: quote, backslash, the last control character, 0, and 9 less 0.
DATA  stops<>+0(SB)/8, $0x00000009301f5c22
GLOBL stops<>(SB), RODATA|NOPTR, $8

// func matchPlainAVX2(holes []hole, text []byte, i int, values []span) (done, end int)
//
// BX: the hole. R8: its number. AX: where its literal starts. DI, DX: where its value starts and ends.
TEXT ·matchPlainAVX2(SB), NOSPLIT, $0-96
	MOVQ         holes_base+0(FP), BX
	MOVQ         text_base+24(FP), SI
	MOVQ         text_len+32(FP), R9
	SUBQ         $72, R9                 // the last index from which a literal and a vector after it can be read
	MOVQ         i+48(FP), AX
	MOVQ         values_base+56(FP), R10
	VPBROADCASTB stops<>+0(SB), Y10
	VPBROADCASTB stops<>+1(SB), Y11
	VPBROADCASTB stops<>+2(SB), Y12
	VPBROADCASTB stops<>+3(SB), Y13
	VPBROADCASTB stops<>+4(SB), Y14
	XORL         R8, R8

hole:
	MOVL      hole_size(BX), DI
	CMPQ      AX, R9
	JGT       done
	CMPL      DI, $32
	JHI       done
	VMOVDQU   (SI)(AX*1), Y0
	VPXOR     hole_words(BX), Y0, Y0
	VPTEST    hole_masks(BX), Y0
	JNE       differs
	ADDQ      AX, DI
	MOVLQSX   hole_slot(BX), R11
	CMPQ      R11, $const_noValue
	JEQ       last
	MOVBLZX   (SI)(DI*1), R12
	CMPL      R12, $0x22
	JNE       number
	MOVQ      DI, DX

string:
	VMOVDQU   1(SI)(DX*1), Y0
	VPMINUB   Y0, Y12, Y1
	VPCMPEQB  Y0, Y10, Y2
	VPCMPEQB  Y0, Y11, Y3
	VPCMPEQB  Y0, Y1, Y1
	VPOR      Y2, Y3, Y2
	VPOR      Y1, Y2, Y1
	VPMOVMSKB Y1, CX
	TZCNTL    CX, CX
	JCS       longString
	LEAQ      2(DX)(CX*1), DX
	CMPB      -1(SI)(DX*1), $0x22
	JNE       done

matched:
	TESTQ R11, R11
	JMI   next
	IMULQ $span__size, R11
	MOVQ  DI, span_from(R10)(R11*1)
	MOVQ  DX, span_to(R10)(R11*1)
	MOVB  $0, span_escaped(R10)(R11*1)

next:
	MOVQ DX, AX
	ADDQ $hole__size, BX
	INCQ R8
	JMP  hole

longString:
	ADDQ $32, DX
	CMPQ DX, R9
	JLE  string
	JMP  done

number:
	// R13: 1 after a minus sign. CX: the bytes after that which are no digits. R14: the end of the whole part.
	XORL      R13, R13
	CMPL      R12, $0x2d
	SETEQ     R13
	VMOVDQU   (SI)(DI*1), Y0
	VPSUBB    Y13, Y0, Y0
	VPMINUB   Y0, Y14, Y1
	VPCMPEQB  Y0, Y1, Y1
	VPMOVMSKB Y1, CX
	ORL       R13, CX
	NOTL      CX
	TZCNTL    CX, R14
	JCS       done
	LEAQ      (DI)(R14*1), DX
	ADDQ      DI, R13
	MOVQ      DX, R15
	SUBQ      R13, R15
	JEQ       done

	// More than one digit must not start with 0.
	DECQ    R15
	MOVBLZX (SI)(R13*1), R12
	CMOVLEQ R15, R12
	CMPL    R12, $0x30
	JEQ     done

	CMPB   (SI)(DX*1), $0x2e
	JNE    exponent
	BLSRL  CX, CX
	TZCNTL CX, CX
	JCS    done
	LEAQ   (DI)(CX*1), DX
	INCL   R14
	CMPL   CX, R14
	JEQ    done

exponent:
	MOVBLZX (SI)(DX*1), CX
	ORL     $0x20, CX
	CMPL    CX, $0x65
	JNE     matched
	JMP     done

differs:
	MOVQ $-1, AX
	JMP  done

last:
	MOVQ DI, AX
	INCQ R8

done:
	MOVQ R8, done+80(FP)
	MOVQ AX, end+88(FP)
	VZEROUPPER
	RET
