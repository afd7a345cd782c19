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

// Go's assembler lacks these. They take the numbers of registers, and a size: 0 for bytes, 1 for halves, 2 for words.
#define VCMHI(m, n, d) WORD $(0x6e203400 | m<<16 | n<<5 | d)
#define VSHRN4(n, d) WORD $(0x0f0c8400 | n<<5 | d)
#define VMUL(size, m, n, d) WORD $(0x4e209c00 | size<<22 | m<<16 | n<<5 | d)
#define VMLA(size, m, n, d) WORD $(0x4e209400 | size<<22 | m<<16 | n<<5 | d)
#define VSQDMULH(size, m, n, d) WORD $(0x4e20b400 | size<<22 | m<<16 | n<<5 | d)
#define VUADDLP(size, n, d) WORD $(0x6e202800 | size<<22 | n<<5 | d)

// SPLAT fills the lanes of a vector with a value. It uses R26.
#define SPLAT(value, lanes) \
	MOVD $(value), R26; \
	VDUP R26, lanes

// NIBBLES sets r to four bits for each byte of V1, which are all ones or all zeros.
#define NIBBLES(r) \
	VSHRN4(1, 1); \
	FMOVD F1, r

// SLIDE sets v to the digits in V0 as the table at R26 shuffles them.
#define SLIDE(v) \
	FMOVQ (R26), F2; \
	VTBL  V2.B16, [V0.B16], v.B16

// func putColumnSIMD(rows *group, c *column, values [][]byte, kinds *Kind) (left uint64)
//
// Throughout: R0 the row's size, R1 c, R2 its slice, R3 its stretch of keys, R4 its bit, R5 the rows to go, R6 its kind,
// R7 left, R8 textRows, R9 desc, R10 the stride. For a row: R12 the value, R13 its length, R14 where its key goes on.
TEXT ·putColumnSIMD(SB), NOSPLIT, $0-56
	MOVD rows+0(FP), R0
	MOVD c+8(FP), R1
	MOVD values_base+16(FP), R2
	MOVD group_keys(R0), R3
	MOVD $1, R4
	MOVD values_len+24(FP), R5
	MOVD kinds+40(FP), R6
	MOVD ZR, R7
	MOVD column_textRows(R1), R8
	MOVD column_desc(R1), R9
	MOVD group_stride(R0), R10
	ADD  $group_sizes, R0
	MOVD $slide<>(SB), R25

	VMOVI $0, V16.B16
	VMOVI $2, V17.B16
	VMOVI $const_pairZero, V18.B16
	VDUP  R9, V19.D2
	VMOVI $'0', V20.B16
	VMOVI $9, V21.B16
	SPLAT(0x010a, V22.H8)
	SPLAT(0x00010064, V23.S4)
	SPLAT(0x0000000100002710, V24.D2)
	SPLAT(0x40100401, V25.S4)
	MOVD  $100000000, R24

row:
	LDP   (R2), (R12, R13)
	SUB   $1, R13, R26
	CMP   $31, R26
	BHS   leave
	MOVD  16(R2), R26
	CMP   $32, R26
	BLO   leave
	MOVBU (R0), R14
	ADD   $33, R14, R26
	CMP   R10, R26
	BHI   leave
	ADD   R3, R14
	MOVBU (R6), R15
	MOVBU (R12), R16
	CMP   $const_headLowText, R16
	BLS   lowHead
	CMP   $const_headHiText, R16
	BHS   leave

text:
	ORR   R4, R8
	CMP   $const_String, R15
	BHI   leave
	MOVBU column_texts(R1), R26
	CBZ   R26, leave

	// R17 gets two bits for each byte, of which one is set if it needs an escape.
	FLDPQ (R12), (F0, F1)
	VCMHI(0, 17, 2)
	VCMHI(1, 17, 3)
	VAND  V25.B16, V2.B16, V2.B16
	VAND  V25.B16, V3.B16, V3.B16
	VADDP V3.B16, V2.B16, V2.B16
	VADDP V2.B16, V2.B16, V2.B16
	FMOVD F2, R17
	NEG   R13<<1, R26
	LSL   R26, R17
	CBNZ  R17, leave
	VEOR  V19.B16, V0.B16, V0.B16
	VEOR  V19.B16, V1.B16, V1.B16
	FSTPQ (F0, F1), (R14)
	ADD   R13, R14
	MOVD  ZR, R17

end: // R17 is the last byte of an ascending key, and R14 its place
	EOR    R9, R17
	MOVB.P R17, 1(R14)
	SUB    R3, R14
	MOVB   R14, (R0)

next:
	ADD  $1, R0
	ADD  $24, R2
	ADD  R10, R3
	LSL  $1, R4
	ADD  $1, R6
	SUBS $1, R5
	BGT  row
	MOVD R8, column_textRows(R1)
	MOVD R7, left+48(FP)
	RET

leave:
	ORR R4, R7
	B   next

lowText:
	EOR    $const_headLowText, R9, R26
	MOVB.P R26, 1(R14)
	B      text

lowHead:
	MOVBU column_numbers(R1), R26
	CBZ   R26, lowText
	MOVBU 4(R12), R26
	CMP   $'-', R26
	BNE   number
	CMP   $4, R13
	BLS   number
	MOVBU 3(R12), R26
	SUB   $'0', R26
	CMP   $10, R26
	BLO   lowText

number:
	CMP   $16, R13
	BHI   leave
	CBZ   R15, digits
	CMP   $const_Number, R15
	BNE   leave
	MOVBU column_mark(R1), R26
	CMP   $'.', R26
	BNE   leave

digits:
	// R15 is all ones if negative, R20 the length of the sign and whole part, R21 that of the whole part, and V0 the
	// digits, with zeros for other bytes. R19 marks those other bytes, but for the sign.
	CMP   $'-', R16
	CSETM EQ, R15
	FMOVQ (R12), F0
	VSUB  V20.B16, V0.B16, V0.B16
	VCMHI(21, 0, 1)
	VBIT  V1.B16, V16.B16, V0.B16
	NIBBLES(R19)
	BIC   R15>>60, R19
	MOVD  R13, R20
	NEG   R13<<2, R26
	LSL   R26, R19, R26
	CBZ   R26, counted            // an integer need not wait for the count
	RBIT  R19, R20
	CLZ   R20, R20
	LSR   $2, R20

counted:
	ADDS  R15, R20, R21
	BEQ   leave
	SUB   R15, R12, R26
	MOVBU (R26), R16
	CMP   $'0', R16
	BEQ   zero

whole:
	ADD   R20, R25, R26
	SLIDE(V1)
	VMUL(0, 22, 1, 1)
	VUADDLP(0, 1, 1)
	VMUL(1, 23, 1, 1)
	VUADDLP(1, 1, 1)
	VMUL(2, 24, 1, 1)
	VUADDLP(2, 1, 1)
	FMOVD F1, R26
	VMOV  V1.D[1], R17
	MADD  R24, R17, R26, R17
	CLZ   R17, R22
	AND   $0x78, R22              // bits not needed
	LSL   R22, R17
	EOR   R9, R15, R23            // what inverts the body
	EOR   R23, R17
	REV   R17, R17
	MOVD  R17, 1(R14)
	MOVD  $(const_headWhole-const_headZero+8), R17
	SUB   R22>>3, R17
	EOR   R15, R17
	SUB   R15, R17
	ADD   $const_headZero, R17
	EOR   R9, R17
	MOVB.P R17, 9(R14)
	SUB   R22>>3, R14
	MOVD  $const_plain, R17
	CMP   R13, R20
	BNE   fraction

spelled: // R17 is the spelling
	MOVD $const_negativeEnd, R26
	AND  R15, R26
	ADD  R26, R17
	B    end

fraction:
	MOVBU (R12)(R20), R26
	MOVBU column_mark(R1), R22
	CMP   R22, R26
	BNE   leave
	SUB   R20, R13, R22
	SUBS  $1, R22         // decimals
	BEQ   leave
	NEG   R13<<2, R26
	LSL   R26, R19
	NEG   R22<<2, R26
	LSR   R26, R19
	CBNZ  R19, leave
	ADD   R13, R25, R26
	SLIDE(V0)             // drops what lies behind the value
	SUB   R22, R25, R26
	ADD   $32, R26
	SLIDE(V0)

	VCMTST V0.B16, V0.B16, V1.B16
	NIBBLES(R19)
	CBNZ   R19, pairs
	CMP    $'0', R16              // 0.00 has a head of its own
	BEQ    leave

pairs:
	CLZ   R19, R19
	MOVD  $16, R26
	SUB   R19>>2, R26, R19      // decimals before the trailing zeros
	VMUL(0, 22, 0, 0)
	VADDP V0.B16, V0.B16, V0.B16
	VADD  V18.B16, V0.B16, V0.B16
	FMOVD F0, R26
	EOR   R23, R26
	MOVD  R26, (R14)
	SUB   R19, R22
	ADD   $1, R19
	ADD   R19>>1, R14
	MOVBU column_zeroStep(R1), R26
	MADD  R26, R17, R22, R17
	B     spelled

zero: // only 0 and 0.5 may start with a zero
	CMP    $1, R21
	BNE    leave
	CMP    R13, R20
	BNE    whole
	CBNZ   R15, leave
	EOR    $const_headZero, R9, R26
	MOVB.P R26, 1(R14)
	MOVD   $const_plain, R17
	B      end

// func formatIntegersSIMD(keys [][]byte, desc uint64, text *byte, starts *uint8) (n int)
TEXT ·formatIntegersSIMD(SB), NOSPLIT, $0-56
	MOVD keys_base+0(FP), R0
	MOVD keys_len+8(FP), R1
	MOVD desc+24(FP), R9
	MOVD text+32(FP), R2
	MOVD starts+40(FP), R3
	MOVD ZR, R4
	MOVD $10000000000000000, R20
	MOVD $0xabcc77118461cefd, R21 // 2^90 / 10^8
	MOVD $100000000, R22
	MOVD $const_negativeEnd, R23
	MOVD $'-', R24

	// For each divisor: its reciprocal, and what moves the quotient to the upper half of a lane and leaves the rest.
	SPLAT(109951163, V20.S4) // 2^40 / 10^4
	SPLAT(0x10000-10000, V21.S4)
	SPLAT(5243<<12, V22.S4)  // 2^31 / 100
	SPLAT(0x10000-100, V23.S4)
	SPLAT(3277, V24.H8)      // 2^15 / 10
	SPLAT(0x100-10, V25.H8)
	VMOVI $'0', V26.B16

key:
	// R6 is the length of the whole part, and R8 all ones if it is negative.
	LDP   (R0), (R5, R6)
	SUB   $3, R6, R7
	CMP   $7, R7
	BHS   done
	MOVD  16(R0), R7
	CMP   $9, R7
	BLO   done
	SUB   $1, R6
	MOVBU (R5)(R6), R10
	SUB   $1, R6
	MOVBU (R5), R7
	EOR   R9>>56, R7
	SUB   $const_headZero, R7
	ASR   $63, R7, R8
	EOR   R8, R7
	SUB   R8, R7
	SUB   R6, R7
	CMP   $(const_headWhole-const_headZero), R7
	BNE   done
	AND   R8, R23, R7
	ADD   $const_plain, R7
	EOR   R9>>56, R7
	CMP   R7, R10
	BNE   done
	MOVD  1(R5), R7
	REV   R7, R7
	EOR   R9, R7
	EOR   R8, R7
	NEG   R6<<3, R6
	LSR   R6, R7
	CMP   R20, R7
	BHS   done

	// Halve the digits four times: 8 and 8, 4 and 4, 2 and 2, 1 and 1. Each word then has its last digit first.
	UMULH  R21, R7, R6
	LSR    $26, R6
	MSUB   R22, R7, R6, R7
	ORR    R7<<32, R6
	FMOVD  R6, F0
	VSQDMULH(2, 20, 0, 1)
	VUSHR  $9, V1.S4, V1.S4
	VMLA(2, 21, 1, 0)
	VUXTL  V0.H4, V0.S4
	VSQDMULH(2, 22, 0, 1)
	VMLA(2, 23, 1, 0)
	VSQDMULH(1, 24, 0, 1)
	VMLA(1, 25, 1, 0)
	VREV64 V0.B16, V0.B16
	VCMTST V0.B16, V0.B16, V1.B16
	VORR   V26.B16, V0.B16, V0.B16
	FMOVQ  F0, (const_integerStride-16)(R2)

	NIBBLES(R6)
	ORR  $(1<<60), R6
	RBIT R6, R6
	CLZ  R6, R6
	ADD  R6>>2, R2, R7
	MOVB R24, (const_integerStride-17)(R7)
	ADD  R6>>2, R8
	ADD  $(const_integerStride-16), R8
	MOVB R8, (R3)(R4)

	ADD $24, R0
	ADD $const_integerStride, R2
	ADD $1, R4
	CMP R1, R4
	BLO key

done:
	MOVD R4, n+48(FP)
	RET
