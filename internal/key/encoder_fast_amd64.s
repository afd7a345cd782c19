//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Sixteen bytes read at offset n shuffle a vector so that its first n bytes come
// last; at 16+n, so that those after the first n come first. The rest become zero.
DATA slide<>+0(SB)/8, $0x8080808080808080
DATA slide<>+8(SB)/8, $0x8080808080808080
DATA slide<>+16(SB)/8, $0x0706050403020100
DATA slide<>+24(SB)/8, $0x0f0e0d0c0b0a0908
DATA slide<>+32(SB)/8, $0x8080808080808080
DATA slide<>+40(SB)/8, $0x8080808080808080
GLOBL slide<>(SB), RODATA|NOPTR, $48

// SPLAT fills a vector with a 32-bit value. It uses AX.
#define SPLAT(value, x, y) \
	MOVL         $(value), AX; \
	VMOVD        AX, x;        \
	VPBROADCASTD x, y

// func putColumnSIMD(rows *group, c *column, values [][]byte, kinds *Kind) (left uint64)
//
// Throughout: R8 rows, R9 c, R10 the row, R11 its slice, R12 its stretch of keys.
// For a row: SI the value, CX its length, DI where its key goes on.
TEXT ·putColumnSIMD(SB), NOSPLIT, $0-56
	MOVQ rows+0(FP), R8
	MOVQ c+8(FP), R9
	MOVQ values_base+16(FP), R11
	MOVQ group_keys(R8), R12
	MOVQ $0, left+48(FP)
	XORL R10, R10

	VPBROADCASTQ column_desc(R9), Y14
	SPLAT(0x01010101, X13, Y13)
	SPLAT(0x30303030, X12, X12)
	SPLAT(0x09090909, X11, X11)
	SPLAT(0x010a010a, X10, X10)
	SPLAT(0x00010064, X9, X9)
	SPLAT(0x00012710, X8, X8)
	SPLAT(const_pairZero*0x01010101, X7, X7)

row:
	MOVQ    (R11), SI
	MOVQ    8(R11), CX
	LEAQ    -1(CX), AX
	CMPQ    AX, $31
	JAE     leave
	CMPQ    16(R11), $32
	JB      leave
	MOVBLZX group_sizes(R8)(R10*1), DI
	LEAQ    33(DI), AX
	CMPQ    AX, group_stride(R8)
	JA      leave
	ADDQ    R12, DI
	MOVQ    kinds+40(FP), AX
	MOVBLZX (AX)(R10*1), DX
	MOVBLZX (SI), BX
	CMPL    BX, $const_headLowText
	JBE     lowHead
	CMPL    BX, $const_headHiText
	JAE     leave

text:
	MOVQ      column_textRows(R9), AX
	BTSQ      R10, AX
	MOVQ      AX, column_textRows(R9)
	CMPL      DX, $const_String
	JA        leave
	CMPB      column_texts(R9), $0
	JEQ       leave
	VMOVDQU   (SI), Y0
	VPMINUB   Y13, Y0, Y1
	VPCMPEQB  Y0, Y1, Y1
	VPMOVMSKB Y1, AX
	BZHIL     CX, AX, AX           // bytes that need an escape
	JNE       leave
	VPXOR     Y14, Y0, Y0
	VMOVDQU   Y0, (DI)
	MOVBLZX   column_desc(R9), AX
	ADDQ      CX, DI

end: // AL is the last byte, and DI its place
	MOVB AX, (DI)
	SUBQ R12, DI
	INCL DI
	MOVB DI, group_sizes(R8)(R10*1)

next:
	ADDQ $24, R11
	ADDQ group_stride(R8), R12
	INCQ R10
	CMPQ R10, values_len+24(FP)
	JB   row
	VZEROUPPER
	RET

leave:
	MOVQ left+48(FP), AX
	BTSQ R10, AX
	MOVQ AX, left+48(FP)
	JMP  next

lowText:
	MOVBLZX column_desc(R9), AX
	XORL    $const_headLowText, AX
	MOVB    AX, (DI)
	INCQ    DI
	JMP     text

lowHead:
	CMPB column_numbers(R9), $0
	JEQ  lowText
	CMPB 4(SI), $'-'
	JNE  number
	CMPL CX, $4
	JBE  number
	MOVBLZX 3(SI), AX
	SUBL $'0', AX
	CMPL AX, $10
	JB   lowText

number:
	CMPL  CX, $16
	JA    leave
	TESTL DX, DX
	JEQ   digits
	CMPL  DX, $const_Number
	JNE   leave
	CMPB  column_mark(R9), $'.'
	JNE   leave

digits:
	// R13 is 1 if negative, DX the length of the sign and whole part, and X0 the
	// digits, with zeros for other bytes. R14 marks those other bytes.
	XORL      R13, R13
	CMPL      BX, $'-'
	SETEQ     R13
	VMOVDQU   (SI), X0
	VPSUBB    X12, X0, X0
	VPMINUB   X11, X0, X1
	VPCMPEQB  X0, X1, X1
	VPAND     X1, X0, X0
	VPMOVMSKB X1, R14
	ORL       R13, R14
	NOTL      R14
	MOVL      CX, DX
	BZHIL     CX, R14, AX
	JEQ       counted                // an integer need not wait for the count
	TZCNTL    R14, DX

counted:
	MOVL      DX, AX
	SUBL      R13, AX
	JEQ       leave
	CMPB      (SI)(R13*1), $'0'
	JEQ       zero

whole:
	LEAQ       slide<>(SB), R15
	VPSHUFB    (R15)(DX*1), X0, X1
	VPMADDUBSW X10, X1, X1
	VPMADDWD   X9, X1, X1
	VPACKUSDW  X1, X1, X1
	VPMADDWD   X8, X1, X1
	VMOVQ      X1, AX
	MOVL       AX, BX
	SHRQ       $32, AX
	IMUL3Q     $100000000, BX, BX
	ADDQ       BX, AX
	LZCNTQ     AX, BX
	ANDL       $0x78, BX
	SHLXQ      BX, AX, AX
	SHRL       $3, BX                // bytes not needed
	NEGQ       R13                   // from here on, all ones if negative
	XORQ       R13, AX
	XORQ       column_desc(R9), AX
	MOVBEQ     AX, 1(DI)
	MOVL       $(const_headWhole-const_headZero+8), AX
	SUBL       BX, AX
	XORL       R13, AX
	SUBL       R13, AX
	ADDL       $const_headZero, AX
	XORB       column_desc(R9), AX
	MOVB       AX, (DI)
	SUBQ       BX, DI
	ADDQ       $9, DI
	XORL       AX, AX
	CMPL       DX, CX
	JNE        fraction

spelled: // AX is what trailing zeros add to the spelling
	ANDL $const_negativeEnd, R13
	LEAL const_plain(AX)(R13*1), AX
	XORB column_desc(R9), AX
	JMP  end

fraction:
	MOVBLZX (SI)(DX*1), AX
	CMPB    AX, column_mark(R9)
	JNE     leave
	BLSRL   R14, R14
	BZHIL   CX, R14, R14
	JNE     leave
	VPSHUFB (R15)(CX*1), X0, X0      // drops what lies behind the value
	SUBL    DX, CX
	DECL    CX                       // decimals
	JEQ     leave
	SUBQ    CX, R15
	VPSHUFB 32(R15), X0, X0

	VPMINUB   X13, X0, X1
	VPSLLW    $7, X1, X1
	VPMOVMSKB X1, AX
	LZCNTL    AX, AX
	MOVL      $32, BX
	SUBL      AX, BX                 // decimals before the trailing zeros
	JEQ       noFraction

pairs:
	VPMADDUBSW X10, X0, X0
	VPACKUSWB  X0, X0, X0
	VPADDB     X7, X0, X0
	VMOVQ      X0, AX
	XORQ       R13, AX
	XORQ       column_desc(R9), AX
	MOVQ       AX, (DI)
	SUBL       BX, CX
	INCL       BX
	SHRL       $1, BX
	ADDQ       BX, DI
	MOVBLZX    column_zeroStep(R9), AX
	IMULL      CX, AX
	JMP        spelled

noFraction: // 0.00 has a head of its own
	CMPB -1(SI)(DX*1), $'0'
	JNE  pairs
	ADDL R13, DX
	CMPL DX, $1
	JNE  pairs
	JMP  leave

zero: // only 0 and 0.5 may start with a zero
	CMPL    AX, $1
	JNE     leave
	CMPL    DX, CX
	JNE     whole
	CMPL    CX, $1
	JNE     leave
	MOVBLZX column_desc(R9), AX
	MOVL    AX, BX
	XORL    $const_headZero, BX
	MOVB    BX, (DI)
	INCQ    DI
	XORL    $const_plain, AX
	JMP     end

// func formatIntegersSIMD(keys [][]byte, desc uint64, text *byte, starts *uint8) (n int)
TEXT ·formatIntegersSIMD(SB), NOSPLIT, $0-56
	MOVQ keys_base+0(FP), R11
	MOVQ desc+24(FP), R9
	MOVQ text+32(FP), DI
	MOVQ starts+40(FP), R8
	XORL R10, R10
	MOVQ $10000000000000000, R14
	MOVQ $0xabcc77118461cefd, R15 // 2^90 / 10^8

	SPLAT(0xd1b71759, X14, X14) // 2^45 / 10^4
	SPLAT(10000, X13, X13)
	SPLAT(5243, X12, X12)       // 2^19 / 100
	SPLAT(100, X11, X11)
	SPLAT(6554*0x10001, X10, X10) // 2^16 / 10
	SPLAT(10*0x10001, X9, X9)
	SPLAT(0x30303030, X8, X8)

key:
	// CX is the length of the whole part, and R13 all ones if it is negative.
	MOVQ    (R11), SI
	MOVQ    8(R11), CX
	SUBQ    $3, CX
	CMPQ    CX, $7
	JAE     done
	CMPQ    16(R11), $9
	JB      done
	INCL    CX
	MOVBLZX (SI), AX
	XORB    R9, AX
	SUBQ    $const_headZero, AX
	MOVQ    AX, R13
	SARQ    $63, R13
	XORQ    R13, AX
	SUBQ    R13, AX
	SUBQ    CX, AX
	CMPQ    AX, $(const_headWhole-const_headZero)
	JNE     done
	MOVL    R13, AX
	ANDL    $const_negativeEnd, AX
	ADDL    $const_plain, AX
	XORL    R9, AX
	CMPB    AX, 1(SI)(CX*1)
	JNE     done
	MOVBEQ  1(SI), DX
	XORQ    R9, DX
	XORQ    R13, DX
	IMUL3L  $-8, CX, CX
	SHRXQ   CX, DX, DX
	CMPQ    DX, R14
	JAE     done

	// Halve the digits four times: 8 and 8, 4 and 4, 2 and 2, 1 and 1.
	MULXQ    R15, AX, BX
	SHRQ     $26, BX
	IMUL3Q   $100000000, BX, AX
	SUBQ     AX, DX
	VMOVQ    BX, X0
	VPINSRQ  $1, DX, X0, X0
	VPMULUDQ X14, X0, X1
	VPSRLQ   $45, X1, X1
	VPMULUDQ X13, X1, X2
	VPSUBD   X2, X0, X0
	VPSLLQ   $32, X0, X0
	VPOR     X1, X0, X0
	VPMULHUW X12, X0, X1
	VPSRLW   $3, X1, X1
	VPMULLW  X11, X1, X2
	VPSUBW   X2, X0, X0
	VPSLLD   $16, X0, X0
	VPOR     X1, X0, X0
	VPMULHUW X10, X0, X1
	VPMULLW  X9, X1, X2
	VPSUBW   X2, X0, X0
	VPSLLW   $8, X0, X0
	VPOR     X1, X0, X0
	VPOR     X8, X0, X0
	VMOVDQU  X0, (const_integerStride-16)(DI)

	VPCMPGTB  X8, X0, X0
	VPMOVMSKB X0, AX
	ORL       $0x8000, AX
	TZCNTL    AX, AX
	MOVB      $'-', (const_integerStride-17)(DI)(AX*1)
	LEAL      (const_integerStride-16)(AX)(R13*1), AX
	MOVB      AX, (R8)(R10*1)

	ADDQ $24, R11
	ADDQ $const_integerStride, DI
	INCQ R10
	CMPQ R10, keys_len+8(FP)
	JB   key

done:
	MOVQ R10, n+48(FP)
	RET
