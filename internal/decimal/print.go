package decimal

import (
	"bytes"
	"math/big"
	"slices"
	"strconv"
)

// Append appends coef / 10^scale in plain notation with scale decimals. Like
// all printing here, it writes no thousands separator and no negative zero.
func (f Format) Append(dst []byte, coef int64, scale int) []byte {
	magnitude := uint64(coef)
	if coef < 0 {
		dst = append(dst, '-')
		magnitude = -magnitude
	}
	if uint(scale-1) >= 16 {
		return f.placeMark(AppendUint(dst, magnitude), len(dst), scale)
	}
	whole := magnitude / Pow10[scale]
	fraction := magnitude - whole*Pow10[scale]
	dst = append(AppendUint(dst, whole), f.DecimalMark())
	if scale > 8 {
		dst, fraction, scale = appendPadded(dst, fraction/1e8, scale-8), fraction%1e8, 8
	}
	return appendPadded(dst, fraction, scale)
}

// appendPadded appends v as one to eight digits.
func appendPadded(dst []byte, v uint64, digits int) []byte {
	return appendFront(dst, (SplitDigits(v)|EightZeros)>>((64-8*digits)&63), digits)
}

// AppendBig is Append for a coefficient of any size.
func (f Format) AppendBig(dst []byte, coef *big.Int, scale int) []byte {
	start := len(dst)
	if coef.Sign() < 0 {
		start++
	}
	return f.placeMark(coef.Append(dst, 10), start, scale)
}

// placeMark divides the digits in dst[start:] by 10^scale.
func (f Format) placeMark(dst []byte, start, scale int) []byte {
	if scale <= 0 {
		return dst
	}
	if missing := scale + 1 - (len(dst) - start); missing > 0 {
		dst = append(dst, make([]byte, missing)...)
		copy(dst[start+missing:], dst[start:])
		for i := range missing {
			dst[start+i] = '0'
		}
	}
	dst = append(dst, 0)
	mark := len(dst) - 1 - scale
	copy(dst[mark+1:], dst[mark:])
	dst[mark] = f.DecimalMark()
	return dst
}

// AppendFloat appends the shortest plain decimal that identifies a finite v.
func (f Format) AppendFloat(dst []byte, v float64) []byte {
	if v == 0 {
		return append(dst, '0')
	}
	if n, ok := Shortest(v); ok {
		return f.Append(dst, n.Coef, int(n.Scale))
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, v, 'f', -1, 64)
	if i := bytes.IndexByte(dst[start:], '.'); i >= 0 {
		dst[start+i] = f.DecimalMark()
	}
	return dst
}

// TrimZeros removes trailing zeros from the fraction of the plain number in
// dst[start:], and the mark if no fraction is left.
func (f Format) TrimZeros(dst []byte, start int) []byte {
	if bytes.IndexByte(dst[start:], f.DecimalMark()) < 0 {
		return dst
	}
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte{f.DecimalMark()})
}

// Round cuts the plain number in dst[start:] to at most that many decimals,
// rounding halves away from zero.
func (f Format) Round(dst []byte, start, decimals int) []byte {
	mark := bytes.IndexByte(dst[start:], f.DecimalMark())
	if mark < 0 || len(dst)-(start+mark+1) <= decimals {
		return dst
	}
	end := start + mark + 1 + decimals
	carry := dst[end] >= '5'
	if decimals == 0 {
		end--
	}
	dst = dst[:end]
	first := start
	if dst[first] == '-' {
		first++
	}
	for i := end - 1; carry && i >= first; i-- {
		if dst[i] == '9' {
			dst[i] = '0'
		} else if IsDigit(dst[i]) {
			dst[i]++
			carry = false
		}
	}
	if carry {
		return slices.Insert(dst, first, '1')
	}
	if !bytes.ContainsAny(dst[first:], "123456789") {
		return slices.Delete(dst, start, first)
	}
	return dst
}
