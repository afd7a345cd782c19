//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func decodeShortAVX(dst, src []byte, d, s int, tags *[256]snappyTag) (nextD, nextS int)
TEXT ·decodeShortAVX(SB), NOSPLIT, $0-88
	MOVQ dst_base+0(FP), R8
	MOVQ dst_len+8(FP), R9
	ADDQ R8, R9             // the end of dst
	MOVQ d+48(FP), DI
	ADDQ R8, DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), R10
	ADDQ SI, R10            // the end of src
	ADDQ s+56(FP), SI
	MOVQ tags+64(FP), R11
	CMPQ SI, R10
	JAE  done
	MOVBLZX (SI), AX        // the tag

	PCALIGN $64
loop:
	CMPQ    DI, R9
	JAE     done
	MOVWLZX snappyTag_length(R11)(AX*8), CX
	CMPL    CX, $const_snappyMove
	JA      done
	MOVWLZX 1(SI), DX
	ANDW    snappyTag_mask(R11)(AX*8), DX
	ORW     snappyTag_high(R11)(AX*8), DX // the offset
	CMPL    DX, CX
	JB      done
	MOVQ    DI, BX
	SUBQ    DX, BX                        // the source of a copy
	CMPQ    BX, R8
	JLT     done

	// The next tag is all that the next step waits for, so it is loaded for both kinds before one is chosen.
	MOVL    AX, DX
	SHRL    $2, DX
	LEAQ    1(SI), R12
	ANDL    $3, AX
	CMOVQEQ R12, BX
	MOVBLZX 2(SI)(DX*1), R12
	LEAQ    2(SI)(DX*1), R13
	MOVBLZX 1(SI)(AX*1), DX
	LEAQ    1(SI)(AX*1), SI
	CMOVQEQ R13, SI
	CMOVLEQ R12, DX
	MOVL    DX, AX

	VMOVDQU (BX), Y0
	VMOVDQU Y0, (DI)
	ADDQ    CX, DI
	CMPQ    SI, R10
	JB      loop

done:
	VZEROUPPER
	SUBQ R8, DI
	MOVQ DI, nextD+72(FP)
	SUBQ src_base+24(FP), SI
	MOVQ SI, nextS+80(FP)
	RET
