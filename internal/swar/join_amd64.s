//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// AHEAD is the distance, in the list, at which slices are fetched: about as many misses as a core can have under way.
#define AHEAD (12*24)

#define FETCH(slice) \
	MOVQ       (slice), AX;     \
	MOVQ       8(slice), DX;    \
	PREFETCHT0 (AX);            \
	PREFETCHT0 -1(AX)(DX*1);    \
	SHRQ       $1, DX;          \
	PREFETCHT0 (AX)(DX*1)

// func joinSIMD(dst *byte, list [][]byte, j *Joint) (n, size int)
//
// R8: the slice in the list. R9: the list's last. R10: the one being fetched. BX: the size so far.
TEXT ·joinSIMD(SB), NOSPLIT, $0-56
	MOVQ    dst+0(FP), DI
	MOVQ    list_base+8(FP), R8
	MOVQ    list_len+16(FP), CX
	MOVQ    j+32(FP), R11
	MOVBLZX Joint_End(R11), R12
	MOVQ    Joint_EndLen(R11), R13
	LEAQ    (CX)(CX*2), CX
	LEAQ    -24(R8)(CX*8), R9
	XORL    BX, BX
	XORL    R14, R14
	MOVQ    R8, R10
	LEAQ    AHEAD(R8), CX

first:
	FETCH(R10)
	ADDQ $24, R10
	CMPQ R10, R9
	JHI  slice
	CMPQ R10, CX
	JCS  first

slice:
	LEAQ    AHEAD(R8), R10
	CMPQ    R10, R9
	CMOVQHI R9, R10
	FETCH(R10)
	MOVQ    (R8), SI
	MOVQ    8(R8), CX
	LEAQ    (BX)(CX*1), R15
	CMPQ    R15, Joint_Limit(R11)
	JGE     done
	CMPQ    CX, Joint_StopLen(R11)
	JEQ     done
	ADDQ    DI, BX
	CMPQ    CX, $32
	JHI     longer
	CMPQ    16(R8), $32
	JCS     bytes
	VMOVDQU (SI), Y0
	VMOVDQU Y0, (BX)

copied:
	MOVB R12, (DI)(R15*1)
	LEAQ (R15)(R13*1), BX
	INCQ R14
	ADDQ $24, R8
	CMPQ R8, R9
	JLS  slice

done:
	MOVQ R14, n+40(FP)
	MOVQ BX, size+48(FP)
	VZEROUPPER
	RET

longer:
	// Up to 128 bytes are four vectors, which overlap as much as they must: lengths vary too much for a loop to be predicted.
	SUBQ    $32, CX
	CMPQ    CX, $96
	JHI     long
	MOVL    $32, AX
	MOVL    $64, DX
	CMPQ    CX, AX
	CMOVQCS CX, AX
	CMPQ    CX, DX
	CMOVQCS CX, DX
	VMOVDQU (SI), Y0
	VMOVDQU (SI)(AX*1), Y1
	VMOVDQU (SI)(DX*1), Y2
	VMOVDQU (SI)(CX*1), Y3
	VMOVDQU Y0, (BX)
	VMOVDQU Y1, (BX)(AX*1)
	VMOVDQU Y2, (BX)(DX*1)
	VMOVDQU Y3, (BX)(CX*1)
	JMP     copied

long:
	SUBQ $32, CX
	XORL AX, AX

pair:
	VMOVDQU (SI)(AX*1), Y0
	VMOVDQU 32(SI)(AX*1), Y1
	VMOVDQU Y0, (BX)(AX*1)
	VMOVDQU Y1, 32(BX)(AX*1)
	ADDQ    $64, AX
	CMPQ    AX, CX
	JCS     pair
	VMOVDQU (SI)(CX*1), Y0
	VMOVDQU 32(SI)(CX*1), Y1
	VMOVDQU Y0, (BX)(CX*1)
	VMOVDQU Y1, 32(BX)(CX*1)
	JMP     copied

bytes:
	SUBQ $1, CX
	JCS  copied
	MOVB (SI)(CX*1), AX
	MOVB AX, (BX)(CX*1)
	JMP  bytes
