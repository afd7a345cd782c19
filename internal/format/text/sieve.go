package text

import "unsafe"

// A sieve finds the bytes that may keep a value from being written as it is: quotes, control characters, one more
// byte, and perhaps all that is not ASCII.
type sieve struct{ other, high uint64 }

func delimitedSieve(sep byte) sieve { return sieve{other: spread(sep)} }

func jsonSieve() sieve { return sieve{other: spread('\\'), high: highBits} }

// catches marks the first such byte of w.
func (s sieve) catches(w uint64) uint64 {
	return (((w^spread(2))-spread(' '+1))&^w | ((w^s.other)-lowBits)&^(w^s.other) | w&s.high) & highBits
}

// sieveRoom is what copy needs in dst past the value.
const sieveRoom = 16

// copy writes value at dst[at], a word at a time, unless the sieve catches something in it or a short value's
// capacity is under a word. The caller has checked that dst has room.
func (s sieve) copy(dst []byte, at int, value []byte) bool {
	n, from, to := len(value), unsafe.Pointer(unsafe.SliceData(value)), unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), at)
	if n < 8 {
		if cap(value) < 8 {
			return n == 0
		}
		w := wordAt(from, 0)
		putWord(to, 0, w)
		return s.catches(w)&(1<<(8*n&63)-1) == 0
	}
	w := wordAt(from, n-8)
	putWord(to, n-8, w)
	caught := s.catches(w)
	for i := 0; i < n-8; i += 8 {
		w := wordAt(from, i)
		putWord(to, i, w)
		caught |= s.catches(w)
	}
	return caught == 0
}

// join appends the first values with the sieve's other byte between them, for as long as they are short and it
// catches nothing, and returns how many. It makes no calls, so that a row of such values stays in registers.
func (s sieve) join(dst []byte, values [][]byte) (_ []byte, done int) {
	const short = 16 // two words
	to, at := unsafe.Pointer(unsafe.SliceData(dst)), len(dst)
	if cap(dst)-at < (short+1)*len(values) {
		return dst, 0
	}
	for ; done < len(values); done++ {
		value := values[done]
		n, from := uint(len(value)), unsafe.Pointer(unsafe.SliceData(value))
		switch {
		case n-8 <= short-8:
			first, last := wordAt(from, 0), wordAt(from, int(n-8))
			if s.catches(first)|s.catches(last) != 0 {
				return dst[:at-min(done, 1)], done
			}
			putWord(to, at, first)
			putWord(to, at+int(n-8), last)
		case n < 8 && cap(value) >= 8 && s.catches(wordAt(from, 0))&(1<<(8*n&63)-1) == 0:
			putWord(to, at, wordAt(from, 0))
		case n > 0:
			return dst[:at-min(done, 1)], done
		}
		at += int(n) + 1
		*(*byte)(unsafe.Add(to, at-1)) = byte(s.other)
	}
	return dst[:at-min(done, 1)], done
}
