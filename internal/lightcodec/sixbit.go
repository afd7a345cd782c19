package lightcodec

// An alphabet gives the byte of each six-bit code. The two have the same low nibble, so that vector shuffles,
// whose tables have 16 entries, can go from either to the other.
type alphabet [64]byte

// A codeTable gives the code of each byte. That of a byte outside the alphabet is its low nibble, with missBit.
type codeTable [256]byte

const missBit = 0x80

// commonest returns the alphabet that covers most of the counted bytes. It uses up the counts.
func commonest(counts *[256]int) (a alphabet) {
	for code := range a {
		best := code & 0xf
		for b := best; b < len(counts); b += 16 {
			if counts[b] > counts[best] {
				best = b
			}
		}
		a[code], counts[best] = byte(best), -1
	}
	return a
}

func (a *alphabet) codes() (codes codeTable) {
	for b := range codes {
		codes[b] = missBit | byte(b)&0xf
	}
	for code, b := range a {
		codes[b] = byte(code)
	}
	return codes
}

const (
	quarter  = groupSize / 4
	eachByte = 0x0101010101010101
)

// highBits gathers the top bit of each byte.
func highBits(word uint64) byte { return byte(word >> 7 & eachByte * 0x0102040810204080 >> 56) }

// packPortable stores the codes of each group's first three quarters in a byte each, and spreads those of the last quarter over
// their top two bits, lowest first. It sets a bit of misses for each byte that is not in the alphabet.
func packPortable(dst, misses, src []byte, codes *codeTable) {
	for ; len(src) >= groupSize; dst, misses, src = dst[packedGroup:], misses[groupSize/8:], src[groupSize:] {
		for i := 0; i < quarter; i += 8 {
			var words [4]uint64
			for q := range words {
				b := (*[8]byte)(src[q*quarter+i:])
				word := uint64(codes[b[0]]) | uint64(codes[b[1]])<<8 | uint64(codes[b[2]])<<16 | uint64(codes[b[3]])<<24 |
					uint64(codes[b[4]])<<32 | uint64(codes[b[5]])<<40 | uint64(codes[b[6]])<<48 | uint64(codes[b[7]])<<56
				words[q], misses[(q*quarter+i)/8] = word&(0x3f*eachByte), highBits(word)
			}
			le.PutUint64(dst[i:], words[0]|words[3]<<6&(0xc0*eachByte))
			le.PutUint64(dst[quarter+i:], words[1]|words[3]<<4&(0xc0*eachByte))
			le.PutUint64(dst[2*quarter+i:], words[2]|words[3]<<2&(0xc0*eachByte))
		}
	}
}

func unpackPortable(dst, src []byte, letters *alphabet) {
	for ; len(dst) >= groupSize; dst, src = dst[groupSize:], src[packedGroup:] {
		to, from := (*[groupSize]byte)(dst), (*[packedGroup]byte)(src)
		for i := range quarter {
			a, b, c := from[i], from[quarter+i], from[2*quarter+i]
			to[i], to[quarter+i], to[2*quarter+i] = letters[a&0x3f], letters[b&0x3f], letters[c&0x3f]
			to[3*quarter+i] = letters[(a>>6|b>>6<<2|c>>6<<4)&0x3f]
		}
	}
}
