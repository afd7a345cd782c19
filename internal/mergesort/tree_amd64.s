//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// The layout of rawfile.Place.
#define PLACE_KEY 0
#define PLACE_SHARED 8
#define PLACE_SIZE 12

// For a column of 0 to 5 bytes: the bits of a code that hold them.
DATA columnBits<>+0(SB)/8, $0
DATA columnBits<>+8(SB)/8, $0x00ff000000000000
DATA columnBits<>+16(SB)/8, $0x00ffff0000000000
DATA columnBits<>+24(SB)/8, $0x00ffffff00000000
DATA columnBits<>+32(SB)/8, $0x00ffffffff000000
DATA columnBits<>+40(SB)/8, $0x00ffffffffff0000
GLOBL columnBits<>(SB), RODATA|NOPTR, $48

// func encodeRows(codes []code, buf []byte, places []rawfile.Place, base, leaf int)
TEXT ·encodeRows(SB), NOSPLIT, $0-88
	MOVQ  codes_base+0(FP), DI
	MOVQ  codes_len+8(FP), R8
	TESTQ R8, R8
	JZ    done
	LEAQ  (DI)(R8*8), R8
	MOVQ  buf_base+24(FP), SI
	MOVQ  places_base+48(FP), R9
	MOVQ  base+72(FP), R10
	MOVQ  leaf+80(FP), R11
	MOVQ  R11, R12
	SHLQ  $const_leafBits, R12
	ORQ   R11, R12                      // the code of a repeat
	LEAQ  columnBits<>(SB), R13
	MOVL  $const_columnBytes, R14

row:
	MOVL PLACE_KEY(R9), BX
	MOVL (PLACE_SIZE+PLACE_KEY)(R9), CX
	MOVL PLACE_SHARED(R9), AX
	LEAQ (BX)(AX*1), R15                // where the key first differs; its end if it is a repeat
	SUBQ R10, AX
	CMPQ AX, $const_farOffset
	JCC  far

	IMUL3L  $13108, AX, AX
	SHRL    $16, AX                     // the column: this divides by five below 16,384
	ADDQ    R10, BX
	LEAQ    (AX)(AX*4), DX
	ADDQ    DX, BX                      // where the column starts
	MOVQ    CX, DX
	SUBQ    BX, DX
	CMPQ    DX, R14
	CMOVQHI R14, DX                     // its length
	MOVQ    (SI)(BX*1), BX
	BSWAPQ  BX
	SHRQ    $8, BX
	ANDQ    (R13)(DX*8), BX
	SHLQ    $const_leafBits, DX
	ORQ     DX, BX
	NEGL    AX
	ADDL    $const_firstRank, AX

rank:
	SHLQ    $const_rankShift, AX
	ORQ     R11, BX
	ORQ     AX, BX
	CMPQ    R15, CX
	CMOVQEQ R12, BX
	MOVQ    BX, (DI)
	ADDQ    $PLACE_SIZE, R9
	ADDQ    $8, DI
	CMPQ    DI, R8
	JNE     row

done:
	RET

far:
	MOVL $const_farRank, AX
	XORL BX, BX
	JMP  rank

// KEY sets from and end to the start and the length of what follows the base in the key that a code's leaf has in the tree at R8.
#define KEY(code, from, end) \
	MOVL    code, end;                             \
	ANDL    $(const_maxLeaves-1), end;             \
	IMUL3Q  $piece__size, end, from;               \
	ADDQ    tree_pieces(R8), from;                 \
	SHLQ    $4, end;                               \
	MOVWLZX cursor_ref(R9)(end*1), end;            \
	LEAQ    (end)(end*2), end;                     \
	MOVQ    piece_places(from), DX;                \
	LEAQ    (DX)(end*4), end;                      \
	MOVQ    piece_buf(from), DX;                   \
	MOVL    PLACE_KEY(end), from;                  \
	MOVL    (PLACE_SIZE+PLACE_KEY)(end), end;      \
	ADDQ    tree_base(R8), from;                   \
	SUBQ    from, end;                             \
	ADDQ    DX, from

// COLUMN turns from, a key of the given length, into its code at the column that starts at R12, whose rank is in R8, with the leaf of old.
#define COLUMN(from, length, old) \
	SUBQ    R12, length;               \
	MOVL    $const_columnBytes, DX;    \
	CMPQ    length, DX;                \
	CMOVQHI DX, length;                \
	MOVQ    (from)(R12*1), from;       \
	BSWAPQ  from;                      \
	SHRQ    $8, from;                  \
	ANDQ    (DI)(length*8), from;      \
	SHLQ    $const_leafBits, length;   \
	ORQ     length, from;              \
	ORQ     R8, from;                  \
	MOVL    old, DX;                   \
	ANDL    $(const_maxLeaves-1), DX;  \
	ORQ     DX, from

// Unlike its twin, it stops only at ties that lie too far in for codes to tell.
//
// func runTree(t *tree, order []rowRef, done, node int, winner code) (doneNow, tieAt int, winnerNow code)
TEXT ·runTree(SB), NOSPLIT, $8-80
	MOVQ  t+0(FP), AX
	MOVQ  tree_losers(AX), SI
	MOVQ  (tree_losers+8)(AX), R8
	MOVQ  tree_leaves(AX), R9
	MOVQ  tree_codes(AX), R10
	MOVQ  order_base+8(FP), DI
	MOVQ  order_len+16(FP), R11
	MOVQ  done+32(FP), R12
	MOVQ  node+40(FP), CX
	MOVQ  winner+48(FP), AX
	MOVQ  $((const_repeatRank+1)<<const_rankShift), R13 // repeats are below this
	TESTQ CX, CX
	JZ    emit

	PCALIGN $32

match:
	MOVQ    (SI)(CX*8), BX
	MOVQ    BX, DX
	XORQ    AX, DX
	CMPQ    DX, $const_maxLeaves
	JCS     tie
	MOVQ    AX, DX
	CMPQ    BX, AX
	CMOVQCS BX, AX
	CMOVQCS DX, BX

played:
	MOVQ BX, (SI)(CX*8)
	SHRQ $1, CX
	JNZ     match

emit:
	CMPQ R12, R11
	JEQ  done
	MOVL AX, R14
	ANDL $(const_maxLeaves-1), R14      // the leaf
	LEAQ (R14)(R14*1), BX
	CMPQ AX, R13
	SBBL DX, DX
	SHLL $31, DX                        // repeatBit, or zero
	MOVQ cursor_next(R9)(BX*8), AX
	ORL  cursor_ref(R9)(BX*8), DX
	MOVL DX, (DI)(R12*4)
	INCQ R12
	INCL cursor_ref(R9)(BX*8)
	MOVL cursor_at(R9)(BX*8), DX
	INCL DX
	MOVL DX, cursor_at(R9)(BX*8)
	MOVQ (R10)(DX*8), DX
	MOVQ DX, cursor_next(R9)(BX*8)
	CMPQ AX, R13
	JCS  emit
	LEAQ (R14)(R8*1), CX
	SHRQ $1, CX
	JNZ  match
	JMP  emit

done:
	MOVQ R12, doneNow+56(FP)
	MOVQ CX, tieAt+64(FP)
	MOVQ AX, winnerNow+72(FP)
	RET

tie:
	// As in breakTie. AX and BX: the codes in order. R14, R10 and R15, R11: their keys. R12: where those are compared.
	MOVQ    R12, rows-8(SP)
	MOVQ    t+0(FP), R8
	MOVQ    AX, DX
	CMPQ    BX, AX
	CMOVQCS BX, AX
	CMOVQCS DX, BX
	KEY(AX, R14, R10)
	KEY(BX, R15, R11)
	MOVQ    AX, DX
	SHRQ    $const_rankShift, DX
	MOVL    $const_firstRank, R12
	SUBQ    DX, R12
	LEAQ    (R12)(R12*4), R12
	MOVQ    R10, DI
	CMPQ    R11, DI
	CMOVQCS R11, DI                     // the shorter length

compare:
	MOVOU    (R14)(R12*1), X0
	MOVOU    (R15)(R12*1), X1
	MOVOU    16(R14)(R12*1), X2
	MOVOU    16(R15)(R12*1), X3
	PCMPEQB  X1, X0
	PCMPEQB  X3, X2
	PMOVMSKB X0, DX
	PMOVMSKB X2, R8
	SHLL     $16, R8
	ORL      R8, DX
	INCQ     DX                         // the lowest zero becomes the lowest one
	BSFQ     DX, DX
	ADDQ     DX, R12
	CMPQ     R12, DI
	JCC      ended
	CMPL     DX, $32
	JEQ      compare

differ:
	CMPQ    R12, $const_farOffset
	JCC     far
	IMUL3L  $13108, R12, R12
	SHRL    $16, R12
	MOVL    $const_firstRank, R8
	SUBL    R12, R8
	SHLQ    $const_rankShift, R8
	LEAQ    (R12)(R12*4), R12
	LEAQ    columnBits<>(SB), DI
	COLUMN(R14, R10, AX)
	COLUMN(R15, R11, BX)
	CMPQ    R15, R14
	CMOVQCS BX, AX
	CMOVQCS R14, R15
	MOVQ    R15, BX

resume:
	MOVQ t+0(FP), R8
	MOVQ tree_codes(R8), R10
	MOVQ (tree_losers+8)(R8), R8
	MOVQ order_base+8(FP), DI
	MOVQ order_len+16(FP), R11
	MOVQ rows-8(SP), R12
	JMP  played

ended:
	MOVQ DI, R12
	CMPQ R10, R11
	JNE  differ
	ANDL $(const_maxLeaves-1), BX
	IMUL3Q $(const_maxLeaves+1), BX, BX // the code of a repeat
	JMP  resume

far:
	MOVQ BX, (SI)(CX*8)
	MOVQ rows-8(SP), R12
	JMP  done
