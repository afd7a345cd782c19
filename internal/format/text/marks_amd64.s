//go:build !purego

// The AVX2 twins of the routines in marks.go, which explains the masks.

#include "go_asm.h"
#include "textflag.h"

// SPREAD fills y with the byte in CX. x is its lower half.
#define SPREAD(x, y) \
	VMOVD        CX, x; \
	VPBROADCASTB x, y

// JOIN makes one 64-bit mask of two compared halves. It uses CX.
#define JOIN(low, high, mask) \
	VPMOVMSKB low, mask; \
	VPMOVMSKB high, CX;  \
	SHLQ      $32, CX;   \
	ORQ       CX, mask

// FLATTEN stores at DI the marks of a mask, and advances DI, and X8, which holds the step's offset in each
// word. The table at BX gives the places for each byte of the mask, so that no branch depends on how many there are.
// X15 holds sixteens.
#define FLATTEN_BYTE(mask, turn, table) \
	RORXQ   $(turn), mask, CX;       \
	ANDL    $0xff0, CX;              \
	VPADDW  table(BX)(CX*1), X8, X9; \
	POPCNTL CX, CX;                  \
	VMOVDQU X9, (DI);                \
	LEAQ    (DI)(CX*2), DI

#define FLATTEN_PAIR(mask, bit) \
	FLATTEN_BYTE(mask, (bit+60)%64, 0); \
	FLATTEN_BYTE(mask, bit+4, 4096);    \
	VPADDW X15, X8, X8

#define FLATTEN(mask) \
	FLATTEN_PAIR(mask, 0);  \
	FLATTEN_PAIR(mask, 16); \
	FLATTEN_PAIR(mask, 32); \
	FLATTEN_PAIR(mask, 48)

// SPREAD_WORD fills x with the low word of r.
#define SPREAD_WORD(r, x) \
	VMOVD        r, x; \
	VPBROADCASTW x, x

// FIRST_MARK stores at i(DI) the mark of the lowest bit of DX, and clears the bit. With no bit left it stores junk.
#define FIRST_MARK(i) \
	TZCNTQ DX, CX;          \
	BLSRQ  DX, DX;          \
	LEAL   1(AX)(CX*1), CX; \
	MOVW   CX, i(DI)

// func markLinesSIMD(data []byte, marks *uint16, limit int, end byte, places *placeTable) int
TEXT ·markLinesSIMD(SB), NOSPLIT, $0-64
	MOVQ    data_base+0(FP), SI
	MOVQ    data_len+8(FP), R8
	MOVQ    marks+24(FP), DI
	MOVQ    limit+32(FP), R9
	MOVQ    places+48(FP), BX
	MOVBLZX end+40(FP), CX
	SPREAD(X10, Y10)
	MOVL    $16, CX
	SPREAD_WORD(CX, X15)
	LEAQ    (DI)(R9*2), R9
	ANDQ    $-64, R8
	XORL    AX, AX
	JMP     check

step:
	VPCMPEQB (SI)(AX*1), Y10, Y0
	VPCMPEQB 32(SI)(AX*1), Y10, Y1
	JOIN(Y0, Y1, DX)
	POPCNTQ  DX, R10
	CMPL     R10, $3
	JHI      dense
	FIRST_MARK(0)
	FIRST_MARK(2)
	FIRST_MARK(4)
	LEAQ     (DI)(R10*2), DI

next:
	ADDQ $64, AX
	CMPQ DI, R9
	JCC  done

check:
	CMPQ AX, R8
	JLT  step

done:
	SUBQ marks+24(FP), DI
	SHRQ $1, DI
	MOVQ DI, ret+56(FP)
	VZEROUPPER
	RET

dense:
	SPREAD_WORD(AX, X8)
	FLATTEN(DX)
	JMP next

// func markBlanksSIMD(data []byte, marks *uint16, limit int, places *placeTable) int
TEXT ·markBlanksSIMD(SB), NOSPLIT, $0-56
	MOVQ data_base+0(FP), SI
	MOVQ data_len+8(FP), R8
	MOVQ marks+24(FP), DI
	MOVQ limit+32(FP), R9
	MOVQ places+40(FP), BX
	MOVL $0x20, CX
	SPREAD(X10, Y10)
	MOVL $0x09, CX
	SPREAD(X11, Y11)
	MOVL $0x0a, CX
	SPREAD(X12, Y12)
	MOVL $0x0d, CX
	SPREAD(X13, Y13)
	MOVL $16, CX
	SPREAD_WORD(CX, X15)
	LEAQ (DI)(R9*2), R9
	ANDQ $-64, R8
	XORL AX, AX
	SPREAD_WORD(AX, X8)
	MOVL $1, R10 // 1 after a blank or a line end
	JMP  check

// EITHER sets mask to that of the step's bytes which are in a or b.
#define EITHER(a, b, mask) \
	VPCMPEQB (SI)(AX*1), a, Y0;   \
	VPCMPEQB (SI)(AX*1), b, Y1;   \
	VPCMPEQB 32(SI)(AX*1), a, Y2; \
	VPCMPEQB 32(SI)(AX*1), b, Y3; \
	VPOR     Y0, Y1, Y0;          \
	VPOR     Y2, Y3, Y2;          \
	JOIN(Y0, Y2, mask)

step:
	EITHER(Y10, Y11, DX)
	EITHER(Y12, Y13, R11)
	ORQ   R11, DX
	LEAQ  (R10)(DX*2), R12
	MOVQ  DX, R10
	SHRQ  $63, R10
	ANDNQ DX, R12, DX
	ORQ   R11, DX
	FLATTEN(DX)
	ADDQ  $64, AX
	CMPQ  DI, R9
	JCC   done

check:
	CMPQ AX, R8
	JLT  step

done:
	SUBQ marks+24(FP), DI
	SHRQ $1, DI
	MOVQ DI, ret+48(FP)
	VZEROUPPER
	RET

// func markFieldsSIMD(data []byte, marks *uint16, m *marking, places *placeTable)
//
// A step's marks are stored only after the next step's bytes are loaded: where loads may not overtake stores, as in
// many virtual machines, they would otherwise wait for the addresses of those stores.
//
// R8: the last step's marks. R9: the last step's mask of bytes after which a quote may open. R10: not 0 if the next step must
// take the long way, whatever it holds. DX: separators, then marks. R11: line ends.
TEXT ·markFieldsSIMD(SB), NOSPLIT, $64-48
	MOVQ data_base+0(FP), SI
	MOVQ data_len+8(FP), CX
	SUBQ $64, CX
	MOVQ CX, stop-8(SP)
	MOVQ marks+24(FP), DI
	MOVQ m+32(FP), R12
	MOVQ places+40(FP), BX
	MOVQ marking_limit(R12), CX
	LEAQ (DI)(CX*2), CX
	MOVQ CX, full-16(SP)

	MOVBLZX marking_sep(R12), CX
	SPREAD(X10, Y10)
	MOVL    $0x0a, CX
	SPREAD(X11, Y11)
	MOVL    $0x0d, CX
	SPREAD(X12, Y12)
	MOVL    $0x22, DX
	CMPB    marking_quoted(R12), $0
	CMOVLNE DX, CX                   // without quoting, the search for quotes finds CRs again
	SPREAD(X13, Y13)
	MOVL    $0x20, CX
	SPREAD(X14, Y14)
	MOVL    $16, CX
	SPREAD_WORD(CX, X15)

	XORL    AX, AX
	XORL    R8, R8
	MOVQ    $-1, R9
	MOVBLZX marking_padded(R12), R10
	MOVQ    R10, padded-24(SP)
	MOVQ    AX, inside-32(SP)
	MOVQ    AX, closed-40(SP)
	MOVQ    AX, afterSep-48(SP)
	MOVQ    AX, doubled-56(SP)
	MOVQ    AX, rows-64(SP)
	MOVB    AX, marking_hasCR(R12)
	JMP     check

step:
	VMOVDQU   (SI)(AX*1), Y0
	VMOVDQU   32(SI)(AX*1), Y1
	VPCMPEQB  Y0, Y10, Y2
	VPCMPEQB  Y1, Y10, Y3
	VPCMPEQB  Y0, Y11, Y4
	VPCMPEQB  Y1, Y11, Y5
	JOIN(Y2, Y3, DX)
	JOIN(Y4, Y5, R11)
	VPCMPEQB  Y0, Y12, Y2
	VPCMPEQB  Y1, Y12, Y3
	VPCMPEQB  Y0, Y13, Y4
	VPCMPEQB  Y1, Y13, Y5
	VPOR      Y2, Y3, Y6
	VPOR      Y4, Y5, Y7
	VPOR      Y6, Y7, Y7
	VPMOVMSKB Y7, CX
	ORQ       R10, CX
	JNE       rare
	ORQ       R11, DX
	MOVQ      DX, R9

store:
	POPCNTQ R11, R11
	ADDQ    R11, rows-64(SP)
	TESTQ   R8, R8
	JEQ     empty
	FLATTEN(R8)

stored:
	MOVQ    DX, R8
	ADDQ    $64, AX
	POPCNTQ DX, CX
	LEAQ    (DI)(CX*2), CX
	CMPQ    CX, full-16(SP)
	JCC     done

check:
	CMPQ AX, stop-8(SP)
	JLT  step

done:
	FLATTEN(R8)
	MOVQ  m+32(FP), R12
	SUBQ  marks+24(FP), DI
	SHRQ  $1, DI
	MOVQ  DI, marking_marks(R12)
	MOVQ  rows-64(SP), CX
	MOVQ  CX, marking_rows(R12)
	CMPQ  doubled-56(SP), $0
	SETNE marking_hasEscapes(R12)
	VZEROUPPER
	RET

empty:
	SPREAD_WORD(AX, X8)
	JMP stored

rare:
	// R13: edges, the separators and all bytes of line ends.
	MOVQ      m+32(FP), R12
	MOVQ      DX, R13
	ORQ       R11, R13
	VPMOVMSKB Y6, CX
	TESTL     CX, CX
	JEQ       quotes
	MOVB      $1, marking_hasCR(R12)
	JOIN(Y2, Y3, R14)
	ORQ       R14, R13
	XORL      CX, CX
	CMPB      64(SI)(AX*1), $0x0a
	SETEQ     CX
	SHLQ      $63, CX
	MOVQ      R11, R15
	SHRQ      $1, R15
	ORQ       CX, R15
	ANDNQ     R14, R15, R14          // the CRs with no LF after them
	ORQ       R14, R11

quotes:
	CMPB marking_quoted(R12), $0
	JEQ  unquoted
	JOIN(Y4, Y5, R14)
	ORQ  R14, R10
	JNE  quoted

unquoted:
	MOVQ R13, R9
	ORQ  R11, DX
	JMP  store

quoted:
	// R14: quotes. R12: starts, the edges and the padding.
	MOVQ     R13, R12
	SHRQ     $63, R9
	CMPQ     padded-24(SP), $0
	JEQ      parity
	VPCMPEQB Y0, Y14, Y2
	VPCMPEQB Y1, Y14, Y3
	JOIN(Y2, Y3, R15)
	MOVQ     afterSep-48(SP), CX
	LEAQ     (CX)(DX*2), CX
	ANDQ     CX, R15
	ORQ      R15, R12
	MOVQ     DX, CX
	SHRQ     $63, CX
	MOVQ     CX, afterSep-48(SP)

parity:
	// R15: inside. A carry-less product with all ones is the running parity.
	VMOVQ      R14, X2
	VPCMPEQB   X3, X3, X3
	VPCLMULQDQ $0, X3, X2, X2
	VMOVQ      X2, R15
	XORQ       inside-32(SP), R15
	MOVQ       R12, R10
	ORQ        R14, R10
	LEAQ       (R9)(R10*2), CX
	ANDNQ      R14, CX, CX
	ANDQ       R15, CX
	JNE        stray
	MOVQ       R10, R9

	ANDNQ R14, R15, R10       // closing quotes
	MOVQ  closed-40(SP), CX
	LEAQ  (CX)(R10*2), CX     // the bytes after them
	ORQ   R14, R13
	ANDNQ CX, R13, R13
	JNE   done
	ANDQ  R14, CX
	ORQ   CX, doubled-56(SP)
	ORQ   R11, DX
	ANDNQ DX, R15, DX
	ANDNQ R11, R15, R11
	SHRQ  $63, R10
	SARQ  $63, R15
	MOVQ  R10, closed-40(SP)
	MOVQ  R15, inside-32(SP)
	ORQ   R15, R10
	ORQ   padded-24(SP), R10
	JMP   store

stray:
	BLSIQ CX, CX
	XORQ  CX, R14
	JMP   parity

// COUNT_HALF subtracts from Y8's byte counters a -1 for each line end in the 32 bytes at i(SI), and ORs quotes into Y9.
#define COUNT_HALF(i) \
	VMOVDQU  i(SI), Y0;          \
	VPCMPEQB (i+1)(SI), Y11, Y3; \
	VPCMPEQB Y0, Y11, Y1;        \
	VPCMPEQB Y0, Y12, Y2;        \
	VPCMPEQB Y0, Y13, Y0;        \
	VPANDN   Y2, Y3, Y2;         \
	VPOR     Y1, Y2, Y1;         \
	VPOR     Y0, Y9, Y9;         \
	VPSUBB   Y1, Y8, Y8

// func countLineEndsSIMD(data []byte) (lines int, quotes bool)
TEXT ·countLineEndsSIMD(SB), NOSPLIT, $0-33
	MOVQ  data_base+0(FP), SI
	MOVQ  data_len+8(FP), DI
	ADDQ  SI, DI
	MOVL  $0x0a, CX
	SPREAD(X11, Y11)
	MOVL  $0x0d, CX
	SPREAD(X12, Y12)
	MOVL  $0x22, CX
	SPREAD(X13, Y13)
	VPXOR Y9, Y9, Y9
	VPXOR Y10, Y10, Y10
	VPXOR Y14, Y14, Y14

round:
	// The byte counters cannot overflow in 127 steps.
	VPXOR   Y8, Y8, Y8
	LEAQ    (127*64)(SI), DX
	CMPQ    DX, DI
	CMOVQHI DI, DX

step:
	PREFETCHT0 2048(SI)
	COUNT_HALF(0)
	COUNT_HALF(32)
	ADDQ       $64, SI
	CMPQ       SI, DX
	JCS        step
	VPSADBW    Y14, Y8, Y8
	VPADDQ     Y8, Y10, Y10
	CMPQ       SI, DI
	JCS        round

	VEXTRACTI128 $1, Y10, X0
	VPADDQ       X0, X10, X0
	VPSRLDQ      $8, X0, X1
	VPADDQ       X0, X1, X0
	VMOVQ        X0, lines+24(FP)
	VPTEST       Y9, Y9
	SETNE        quotes+32(FP)
	VZEROUPPER
	RET
