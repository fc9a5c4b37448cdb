//go:build !purego

#include "textflag.h"

// VPSHUFB looks up each byte's low nibble in a table of 16, and gives 0 for a byte whose
// top bit is set. A class has a table for the bytes below 0x80, and one for the rest.

DATA nibbleBit<>+0(SB)/8, $0x8040201008040201
DATA nibbleBit<>+8(SB)/8, $0x8040201008040201
GLOBL nibbleBit<>(SB), RODATA|NOPTR, $16

DATA bytes<>+0(SB)/2, $0x800F
GLOBL bytes<>(SB), RODATA|NOPTR, $2

// LOAD reads 32 bytes as they are, with their top bits flipped, and as the bit of their high nibble.
#define LOAD(offset, plain, flipped, bit) \
	VMOVDQU offset(SI), plain \
	VPXOR   Y14, plain, flipped \
	VPSRLW  $4, plain, bit \
	VPAND   Y13, bit, bit \
	VPSHUFB bit, Y12, bit

// TEST sets mask from 32 bytes and the tables in Y6 and Y7.
#define TEST(plain, flipped, bit, mask) \
	VPSHUFB   plain, Y6, Y8 \
	VPSHUFB   flipped, Y7, Y9 \
	VPOR      Y8, Y9, Y8 \
	VPAND     bit, Y8, Y8 \
	VPCMPEQB  bit, Y8, Y8 \
	VPMOVMSKB Y8, mask

// CLASS leaves the mask of a class in AX.
#define CLASS(n) \
	VBROADCASTI128 (32*n)(DI), Y6 \
	VBROADCASTI128 (32*n+16)(DI), Y7 \
	TEST(Y0, Y1, Y2, AX) \
	TEST(Y3, Y4, Y5, BX) \
	SHLQ           $32, BX \
	ORQ            BX, AX

// func vectorMasks(rows *[4][2][16]byte, block string) (first, second, third, fourth uint64)
TEXT ·vectorMasks(SB), NOSPLIT, $0-56
	MOVQ           rows+0(FP), DI
	MOVQ           block_base+8(FP), SI
	VBROADCASTI128 nibbleBit<>(SB), Y12
	VPBROADCASTB   bytes<>+0(SB), Y13
	VPBROADCASTB   bytes<>+1(SB), Y14
	LOAD(0, Y0, Y1, Y2)
	LOAD(32, Y3, Y4, Y5)
	CLASS(0)
	MOVQ           AX, first+24(FP)
	CLASS(1)
	MOVQ           AX, second+32(FP)
	CLASS(2)
	MOVQ           AX, third+40(FP)
	CLASS(3)
	MOVQ           AX, fourth+48(FP)
	VZEROUPPER
	RET
