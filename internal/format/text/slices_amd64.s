//go:build !purego

// The twin of slicePlainFieldsPortable in slices.go, in two thirds of its instructions.

#include "textflag.h"

// func slicePlainFieldsAMD64(fields [][]byte, text []byte, marks *uint16, stride int) int
TEXT ·slicePlainFieldsAMD64(SB), NOSPLIT, $0-72
	MOVQ fields_base+0(FP), DI
	MOVQ fields_len+8(FP), R10
	MOVQ text_base+24(FP), SI
	MOVQ text_cap+40(FP), R8
	MOVQ marks+48(FP), BX
	MOVQ stride+56(FP), R9
	ADDQ SI, R8
	ADDQ R9, R9

	PCALIGN $32

field:
	MOVWLZX (BX), AX
	MOVWLZX 2(BX), CX
	ADDQ    R9, BX
	SUBL    AX, CX
	SUBL    $1, CX
	JEQ     done
	ADDQ    SI, AX
	CMPB    (AX), $0x22
	JEQ     done
	MOVQ    R8, DX
	SUBQ    AX, DX
	MOVQ    AX, (DI)
	MOVQ    CX, 8(DI)
	MOVQ    DX, 16(DI)
	ADDQ    $24, DI
	SUBQ    $1, R10
	JNE     field

done:
	MOVQ fields_len+8(FP), AX
	SUBQ R10, AX
	MOVQ AX, ret+64(FP)
	RET
