//go:build !purego

// The NEON twins of the routines in marks.go, which explains the masks. A step's bytes are in V0 to V3.

#include "go_asm.h"
#include "textflag.h"

// WEIGHTS gives each byte of V31 the bit that stands for it in a mask.
#define WEIGHTS \
	MOVD $0x8040201008040201, R26; \
	VDUP R26, V31.D2

#define COMPARE(with) \
	VCMEQ with.B16, V0.B16, V4.B16; \
	VCMEQ with.B16, V1.B16, V5.B16; \
	VCMEQ with.B16, V2.B16, V6.B16; \
	VCMEQ with.B16, V3.B16, V7.B16

// NIBBLES leaves in v, for the step's bytes that equal those of with, sums that one more VADDP turns into their mask.
#define NIBBLES(with, v) \
	COMPARE(with); \
	WEIGH(v)

#define WEIGH(v) \
	VAND  V31.B16, V4.B16, V4.B16; \
	VAND  V31.B16, V5.B16, V5.B16; \
	VAND  V31.B16, V6.B16, V6.B16; \
	VAND  V31.B16, V7.B16, V7.B16; \
	VADDP V5.B16, V4.B16, V4.B16;  \
	VADDP V7.B16, V6.B16, V6.B16;  \
	VADDP V6.B16, V4.B16, v.B16

// MASK sets r, and the low half of V8, to the mask of the step's bytes that equal those of with.
#define MASK(with, r) \
	NIBBLES(with, V8);            \
	VADDP V8.B16, V8.B16, V8.B16; \
	FMOVD F8, r

// COUNT takes the mask in the low half of V8. It sets each byte of R25 to the size of the marks up to and including
// those of that byte of the mask. R24 holds a two in each byte.
#define COUNT \
	VCNT  V8.B8, V9.B8; \
	FMOVD F9, R25;      \
	MUL   R24, R25

// FLATTEN stores at R2 the marks of the mask in R7, which has been counted, for the step at R6. The tables at R5 and R23
// give the places for each byte of the mask, so that no branch depends on how many there are. V30 holds sixteens.
#define FLATTEN_BYTE(n, table, to) \
	UBFX  $(8*n), R7, $8, R26;   \
	ADD   R26<<4, table, R26;    \
	FMOVQ (R26), F10;            \
	VADD  V9.H8, V10.H8, V10.H8; \
	FMOVQ F10, (to)

#define FLATTEN_NEXT(n, table) \
	UBFX $(8*n-8), R25, $8, R22; \
	ADD  R2, R22;                \
	FLATTEN_BYTE(n, table, R22)

#define FLATTEN_PAIR(n) \
	VADD V30.H8, V9.H8, V9.H8; \
	FLATTEN_NEXT(n, R5);       \
	FLATTEN_NEXT((n+1), R23)

#define FLATTEN \
	VDUP R6, V9.H8;          \
	FLATTEN_BYTE(0, R5, R2); \
	FLATTEN_NEXT(1, R23);    \
	FLATTEN_PAIR(2);         \
	FLATTEN_PAIR(4);         \
	FLATTEN_PAIR(6)

// PREPARE sets the constants of the macros above, once R5 has the placeTable.
#define PREPARE \
	WEIGHTS;                       \
	ADD  $4096, R5, R23;           \
	MOVD $0x0202020202020202, R24; \
	MOVD $16, R26;                 \
	VDUP R26, V30.H8

// FIRST_MARK stores at i(R2) the mark of the lowest bit of R7, and clears the bit. With no bit left it stores junk.
#define FIRST_MARK(i) \
	RBIT R7, R26;     \
	SUB  $1, R7, R22; \
	CLZ  R26, R26;    \
	AND  R22, R7;     \
	ADD  R8, R26;     \
	MOVH R26, i(R2)

// func markLinesSIMD(data []byte, marks *uint16, limit int, end byte, places *placeTable) int
TEXT ·markLinesSIMD(SB), NOSPLIT, $0-64
	MOVD  data_base+0(FP), R0
	MOVD  data_len+8(FP), R1
	MOVD  marks+24(FP), R2
	MOVD  limit+32(FP), R3
	MOVBU end+40(FP), R26
	MOVD  places+48(FP), R5
	VDUP  R26, V20.B16
	PREPARE
	ADD   R3<<1, R2, R3
	AND   $~63, R1
	MOVD  ZR, R6
	B     check

step:
	VLD1.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	MASK(V20, R7)
	COUNT
	LSR    $56, R25, R9
	CMP    $(3*2), R9
	BHI    dense
	ADD    $1, R6, R8
	FIRST_MARK(0)
	FIRST_MARK(2)
	FIRST_MARK(4)

next:
	ADD R9, R2
	ADD $64, R6
	CMP R3, R2
	BHS done

check:
	CMP R1, R6
	BLT step

done:
	MOVD marks+24(FP), R26
	SUB  R26, R2
	LSR  $1, R2
	MOVD R2, ret+56(FP)
	RET

dense:
	FLATTEN
	B next

// EITHER is NIBBLES for the bytes that equal those of a or of b.
#define EITHER(a, b, v) \
	COMPARE(a);                     \
	VCMEQ b.B16, V0.B16, V16.B16;   \
	VCMEQ b.B16, V1.B16, V17.B16;   \
	VCMEQ b.B16, V2.B16, V18.B16;   \
	VCMEQ b.B16, V3.B16, V19.B16;   \
	VORR  V16.B16, V4.B16, V4.B16;  \
	VORR  V17.B16, V5.B16, V5.B16;  \
	VORR  V18.B16, V6.B16, V6.B16;  \
	VORR  V19.B16, V7.B16, V7.B16;  \
	WEIGH(v)

// func markBlanksSIMD(data []byte, marks *uint16, limit int, places *placeTable) int
//
// R8: line ends. R9, R10: the blanks and line ends of this step and of the last.
TEXT ·markBlanksSIMD(SB), NOSPLIT, $0-56
	MOVD  data_base+0(FP), R0
	MOVD  data_len+8(FP), R1
	MOVD  marks+24(FP), R2
	MOVD  limit+32(FP), R3
	MOVD  places+40(FP), R5
	PREPARE
	VMOVI $0x20, V20.B16
	VMOVI $0x09, V21.B16
	VMOVI $0x0a, V22.B16
	VMOVI $0x0d, V23.B16
	ADD   R3<<1, R2, R3
	AND   $~63, R1
	MOVD  ZR, R6
	MOVD  $-1, R10
	B     check

step:
	VLD1.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	EITHER(V20, V21, V12)
	EITHER(V22, V23, V13)
	VADDP  V13.B16, V12.B16, V12.B16
	FMOVD  F12, R7
	VMOV   V12.D[1], R8
	ORR    R7, R8, R9
	EXTR   $63, R10, R9, R10
	BIC    R10, R7
	ORR    R8, R7
	MOVD   R9, R10
	FMOVD  R7, F8
	COUNT
	FLATTEN
	ADD    R25>>56, R2
	ADD    $64, R6
	CMP    R3, R2
	BHS    done

check:
	CMP R1, R6
	BLT step

done:
	MOVD marks+24(FP), R26
	SUB  R26, R2
	LSR  $1, R2
	MOVD R2, ret+48(FP)
	RET

// func markFieldsSIMD(data []byte, marks *uint16, m *marking, places *placeTable)
//
// R7: separators, then marks. R8: line ends. R9: the last step's mask of bytes after which a quote may open. R10: not 0 if the
// next step must take the long way, whatever it holds. R11: padded. R12 to R15: inside, closed, afterSep, doubled. V29: rows.
TEXT ·markFieldsSIMD(SB), NOSPLIT, $0-48
	MOVD data_base+0(FP), R0
	MOVD data_len+8(FP), R1
	MOVD marks+24(FP), R2
	MOVD m+32(FP), R4
	MOVD places+40(FP), R5
	MOVD marking_limit(R4), R3
	ADD  R3<<1, R2, R3
	SUB  $64, R1
	PREPARE

	MOVBU marking_sep(R4), R26
	VDUP  R26, V20.B16
	VMOVI $0x0a, V21.B16
	VMOVI $0x0d, V22.B16
	VMOVI $0x0d, V23.B16          // without quoting, the search for quotes finds CRs again
	VMOVI $0x20, V24.B16
	MOVBU marking_quoted(R4), R26
	CBZ   R26, start
	VMOVI $0x22, V23.B16

start:
	MOVD  ZR, R6
	MOVD  $-1, R9
	MOVBU marking_padded(R4), R11
	MOVD  R11, R10
	MOVD  ZR, R12
	MOVD  ZR, R13
	MOVD  ZR, R14
	MOVD  ZR, R15
	VMOVI $0, V29.B16
	MOVB  ZR, marking_hasCR(R4)
	B     check

step:
	VLD1.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	NIBBLES(V20, V12)
	NIBBLES(V21, V13)

	// The low half of V14 shows whether there is a CR, and the high half whether there is a quote.
	COMPARE(V22)
	VORR  V4.B16, V5.B16, V4.B16
	VORR  V6.B16, V7.B16, V6.B16
	VORR  V4.B16, V6.B16, V14.B16
	COMPARE(V23)
	VORR  V4.B16, V5.B16, V4.B16
	VORR  V6.B16, V7.B16, V6.B16
	VORR  V4.B16, V6.B16, V4.B16
	VADDP V4.B16, V14.B16, V14.B16
	VADDP V14.B16, V14.B16, V4.B16
	FMOVD F4, R26
	VADDP V12.B16, V12.B16, V12.B16
	VADDP V13.B16, V13.B16, V13.B16
	ORR   R10, R26
	CBNZ  R26, rare
	VORR  V13.B8, V12.B8, V8.B8
	FMOVD F8, R7
	MOVD  R7, R9

store:
	// V8 has the marks, and V13 the line ends. Sixteen bits hold any count of rows, as they do any mark.
	VCNT   V13.B8, V13.B8
	VUADDW V13.B8, V29.H8, V29.H8
	CBZ    R7, stored
	COUNT
	FLATTEN
	ADD    R25>>56, R2

stored:
	ADD $64, R6
	CMP R3, R2
	BHS done

check:
	CMP R1, R6
	BLT step

done:
	MOVD    marks+24(FP), R26
	SUB     R26, R2
	LSR     $1, R2
	MOVD    R2, marking_marks(R4)
	VUADDLV V29.H8, V29
	VMOV    V29.S[0], R26
	MOVD    R26, marking_rows(R4)
	CMP     $0, R15
	CSET    NE, R26
	MOVB    R26, marking_hasEscapes(R4)
	RET

rare:
	// R16: edges, the separators and all bytes of line ends.
	FMOVD F12, R7
	FMOVD F13, R8
	ORR   R7, R8, R16
	FMOVD F14, R26
	CBZ   R26, quotes
	MOVD  $1, R26
	MOVB  R26, marking_hasCR(R4)
	MASK(V22, R17)
	ORR   R17, R16
	MOVBU (R0), R26
	CMP   $0x0a, R26
	CSET  EQ, R26
	EXTR  $1, R8, R26, R26
	BIC   R26, R17               // the CRs with no LF after them
	ORR   R17, R8

quotes:
	MOVBU marking_quoted(R4), R26
	CBZ   R26, unquoted
	MASK(V23, R17)
	ORR   R17, R10
	CBNZ  R10, quoted

unquoted:
	MOVD R16, R9
	ORR  R8, R7

masked:
	FMOVD R7, F8
	FMOVD R8, F13
	B     store

quoted:
	// R17: quotes. R19: starts, the edges and the padding.
	MOVD R16, R19
	CBZ  R11, parity
	MASK(V24, R20)
	ORR  R7<<1, R14, R26
	AND  R26, R20
	ORR  R20, R19
	LSR  $63, R7, R14

parity:
	// R20: inside.
	EOR  R17<<1, R17, R20
	EOR  R20<<2, R20
	EOR  R20<<4, R20
	EOR  R20<<8, R20
	EOR  R20<<16, R20
	EOR  R20<<32, R20
	EOR  R12, R20
	ORR  R17, R19, R21
	EXTR $63, R9, R21, R26
	BIC  R26, R17, R26
	AND  R20, R26
	CBNZ R26, stray
	MOVD R21, R9

	BIC  R20, R17, R21    // closing quotes
	ORR  R21<<1, R13, R26 // the bytes after them
	ORR  R17, R16
	BIC  R16, R26, R16
	CBNZ R16, done
	AND  R17, R26
	ORR  R26, R15
	ORR  R8, R7
	BIC  R20, R7
	BIC  R20, R8
	LSR  $63, R21, R13
	ASR  $63, R20, R12
	ORR  R12, R13, R10
	ORR  R11, R10
	B    masked

stray:
	NEG R26, R21
	AND R21, R26
	EOR R26, R17
	B   parity

// COUNT_QUARTER subtracts from V16's byte counters a -1 for each line end in v, and ORs quotes into V17.
// next has the bytes one place further on.
#define COUNT_QUARTER(v, next) \
	VCMEQ V21.B16, v.B16, V8.B16;       \
	VCMEQ V22.B16, v.B16, V9.B16;       \
	VCMEQ V23.B16, v.B16, v.B16;        \
	VCMEQ V21.B16, next.B16, next.B16;  \
	VBSL  V9.B16, V18.B16, next.B16;    \
	VORR  next.B16, V8.B16, V8.B16;     \
	VORR  v.B16, V17.B16, V17.B16;      \
	VSUB  V8.B16, V16.B16, V16.B16

// func countLineEndsSIMD(data []byte) (lines int, quotes bool)
TEXT ·countLineEndsSIMD(SB), NOSPLIT, $0-33
	MOVD  data_base+0(FP), R0
	MOVD  data_len+8(FP), R1
	ADD   R0, R1
	ADD   $1, R0, R2
	VMOVI $0x0a, V21.B16
	VMOVI $0x0d, V22.B16
	VMOVI $0x22, V23.B16
	VMOVI $0, V17.B16
	VMOVI $0, V18.B16
	MOVD  ZR, R4

round:
	// The byte counters cannot overflow in 63 steps.
	VMOVI $0, V16.B16
	ADD   $(63*64), R0, R3
	CMP   R1, R3
	CSEL  HI, R1, R3, R3

step:
	VLD1.P  64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	VLD1.P  64(R2), [V4.B16, V5.B16, V6.B16, V7.B16]
	COUNT_QUARTER(V0, V4)
	COUNT_QUARTER(V1, V5)
	COUNT_QUARTER(V2, V6)
	COUNT_QUARTER(V3, V7)
	CMP     R3, R0
	BLO     step
	VUADDLV V16.B16, V16
	VMOV    V16.H[0], R5
	ADD     R5, R4
	CMP     R1, R0
	BLO     round

	MOVD  R4, lines+24(FP)
	VADDP V17.B16, V17.B16, V17.B16
	FMOVD F17, R5
	CMP   $0, R5
	CSET  NE, R5
	MOVB  R5, quotes+32(FP)
	RET
