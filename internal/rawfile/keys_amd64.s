//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// 128 bytes of ones, then 128 of zeros: a load from 128-n selects the first n bytes.
DATA keep<>+0(SB)/8, $-1
DATA keep<>+8(SB)/8, $-1
DATA keep<>+16(SB)/8, $-1
DATA keep<>+24(SB)/8, $-1
DATA keep<>+32(SB)/8, $-1
DATA keep<>+40(SB)/8, $-1
DATA keep<>+48(SB)/8, $-1
DATA keep<>+56(SB)/8, $-1
DATA keep<>+64(SB)/8, $-1
DATA keep<>+72(SB)/8, $-1
DATA keep<>+80(SB)/8, $-1
DATA keep<>+88(SB)/8, $-1
DATA keep<>+96(SB)/8, $-1
DATA keep<>+104(SB)/8, $-1
DATA keep<>+112(SB)/8, $-1
DATA keep<>+120(SB)/8, $-1
GLOBL keep<>(SB), RODATA|NOPTR, $256

// func shortenKeysSIMD(suffixes *byte, shareds, lengths *uint16, previous []byte, keys [][]byte) (done, size int)
TEXT ·shortenKeysSIMD(SB), NOSPLIT, $0-88
	MOVQ suffixes+0(FP), DI
	MOVQ shareds+8(FP), R8
	MOVQ lengths+16(FP), R9
	MOVQ previous_base+24(FP), R10
	MOVQ previous_len+32(FP), R11
	MOVQ keys_base+48(FP), R12
	MOVQ keys_len+56(FP), R13
	XORL BX, BX                     // keys done

key:
	MOVQ    (R12), SI
	MOVQ    8(R12), CX
	LEAQ    32(CX), AX
	CMPQ    AX, 16(R12)
	JGT     done
	CMPQ    CX, R11
	CMOVQLT CX, R11                 // the most that it can share
	XORL    AX, AX

compare:
	VMOVDQU   (SI)(AX*1), Y0
	VPCMPEQB  (R10)(AX*1), Y0, Y0
	VPMOVMSKB Y0, DX
	INCL      DX                    // the lowest zero becomes the lowest one
	JNZ       differ
	ADDQ      $32, AX
	CMPQ      AX, R11
	JLT       compare
	MOVL      $1, DX

differ:
	TZCNTL  DX, DX
	ADDQ    DX, AX
	CMPQ    AX, R11
	CMOVQGT R11, AX
	MOVW    AX, (R8)(BX*2)
	MOVW    CX, (R9)(BX*2)
	SUBQ    AX, DI                  // so that AX indexes both the key and its suffix

copy:
	VMOVDQU (SI)(AX*1), Y0
	VMOVDQU Y0, (DI)(AX*1)
	ADDQ    $32, AX
	CMPQ    AX, CX
	JLT     copy

	ADDQ CX, DI
	MOVQ SI, R10
	MOVQ CX, R11
	ADDQ $24, R12
	INCQ BX
	CMPQ BX, R13
	JLT  key

done:
	SUBQ suffixes+0(FP), DI
	MOVQ BX, done+72(FP)
	MOVQ DI, size+80(FP)
	VZEROUPPER
	RET

#define COLUMN(n, field) (expansion_columns+n*lengthReader__size+field)(R15)

// NEXT reads the next length of column n, whose position is in at.
#define NEXT(n, at, into) \
	MOVWLZX (SI)(at*1), into; \
	ADDQ    COLUMN(n, lengthReader_width), at; \
	ANDQ    COLUMN(n, lengthReader_mask), into; \
	ADDQ    COLUMN(n, lengthReader_base), into

// BLEND makes the 32 bytes of the key from offset on out of the key before, in y, and the suffix.
#define BLEND(offset, y) \
	VMOVDQU   offset(DX), Y4; \
	VMOVDQU   offset(R13), Y5; \
	VPBLENDVB Y4, y, Y5, y; \
	VMOVDQU   y, offset(DI)

// The first 128 bytes of the key before stay in Y0 to Y3: loading them back would wait for the stores.
//
// func expandKeysSIMD(x *expansion) bool
TEXT ·expandKeysSIMD(SB), NOSPLIT, $16-9
	MOVQ x+0(FP), R15
	MOVQ expansion_stored(R15), SI
	MOVQ expansion_rows(R15), R8
	MOVQ COLUMN(const_sharedColumn, lengthReader_at), R9
	MOVQ COLUMN(const_keyColumn, lengthReader_at), R10
	MOVQ COLUMN(const_payloadColumn, lengthReader_at), R11
	MOVQ expansion_at(R15), R12
	XORL BX, BX                     // bytes of suffixes taken
	XORL CX, CX                     // length of the key before
	XORL R14, R14                   // bytes of payloads
	MOVB $0, ret+8(FP)

row:
	NEXT(const_sharedColumn, R9, AX)
	CMPQ AX, CX
	JGT  done
	MOVQ CX, before-8(SP)
	NEXT(const_keyColumn, R10, CX)
	CMPQ AX, CX
	JGT  done
	MOVL R12, Place_Key(R8)
	MOVL R14, Place_Payload(R8)
	MOVL AX, Place_Shared(R8)
	NEXT(const_payloadColumn, R11, DX)
	ADDQ DX, R14

	MOVQ expansion_buf(R15), DI
	ADDQ R12, DI                    // where the key goes
	ADDQ CX, R12
	CMPQ R12, expansion_rowBytes(R15)
	JGT  done
	SUBQ AX, BX
	LEAQ (SI)(BX*1), R13            // where the key would start if its suffix were all of it
	ADDQ CX, BX
	CMPQ BX, expansion_suffixBytes(R15)
	JGT  done

	LEAQ keep<>+128(SB), DX
	SUBQ AX, DX
	CMPQ CX, $32
	JGT  long
	BLEND(0, Y0)

next:
	ADDQ $Place__size, R8
	CMPQ R8, expansion_rowsEnd(R15)
	JNE  row
	MOVQ R12, expansion_at(R15)
	MOVQ BX, expansion_taken(R15)
	MOVQ R14, expansion_payload(R15)
	MOVB $1, ret+8(FP)

done:
	VZEROUPPER
	RET

long:
	CMPQ AX, $128
	JLE  blend
	LEAQ keep<>(SB), DX

blend:
	BLEND(0, Y0)
	BLEND(32, Y1)
	BLEND(64, Y2)
	BLEND(96, Y3)
	CMPQ CX, $128
	JLE  next
	MOVQ R13, suffix-16(SP)
	MOVQ DI, R13
	SUBQ before-8(SP), R13
	MOVL $128, DX
	JMP  moreShared

copyShared:
	VMOVDQU (R13)(DX*1), Y4
	VMOVDQU Y4, (DI)(DX*1)
	ADDQ    $32, DX

moreShared:
	CMPQ    DX, AX
	JLT     copyShared
	MOVQ    suffix-16(SP), R13
	MOVL    $128, DX
	CMPQ    AX, DX
	CMOVQLT DX, AX

copySuffix:
	VMOVDQU (R13)(AX*1), Y4
	VMOVDQU Y4, (DI)(AX*1)
	ADDQ    $32, AX
	CMPQ    AX, CX
	JLT     copySuffix
	JMP     next

// func boundsSIMD(lengths []uint16) (low, high uint16)
TEXT ·boundsSIMD(SB), NOSPLIT, $0-28
	MOVQ    lengths_base+0(FP), SI
	MOVQ    lengths_len+8(FP), CX
	LEAQ    -32(SI)(CX*2), DX       // the last vector, which may overlap the one before
	VMOVDQU (DX), Y0
	VMOVDQA Y0, Y1

vector:
	VPMINUW (SI), Y0, Y0
	VPMAXUW (SI), Y1, Y1
	ADDQ    $32, SI
	CMPQ    SI, DX
	JLO     vector

	// Only the minimum has an instruction across lanes, so the maximum is inverted for it.
	VPCMPEQB     Y2, Y2, Y2
	VPXOR        Y2, Y1, Y1
	VEXTRACTI128 $1, Y0, X2
	VEXTRACTI128 $1, Y1, X3
	VPMINUW      X2, X0, X0
	VPMINUW      X3, X1, X1
	VPHMINPOSUW  X0, X0
	VPHMINPOSUW  X1, X1
	VMOVD        X0, AX
	VMOVD        X1, BX
	NOTL         BX
	MOVW         AX, low+24(FP)
	MOVW         BX, high+26(FP)
	VZEROUPPER
	RET
