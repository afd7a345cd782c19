package lightcodec

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// draw returns n bytes of the given ones, each repeated up to longest times.
func draw(random *rand.Rand, n int, from []byte, longest int) (block []byte) {
	for len(block) < n {
		block = append(block, bytes.Repeat([]byte{from[random.IntN(len(from))]}, 1+random.IntN(longest))...)
	}
	return block[:n:n]
}

func allBytes() (all []byte) {
	for b := range 256 {
		all = append(all, byte(b))
	}
	return all
}

var text = []byte("0123456789abcdefghijklmnopqrstuvwxyz,.- \n")

// mixed returns stretches that suit each mode, with stray bytes among them.
func mixed(random *rand.Rand, n int) (block []byte) {
	for len(block) < n {
		from := [][]byte{text, text, allBytes()}[random.IntN(3)]
		block = append(block, draw(random, 1+random.IntN(3000), from, []int{1, 1, 4, 2000}[random.IntN(4)])...)
	}
	for range random.IntN(n / 20) {
		block[random.IntN(n)] = byte(random.Uint32())
	}
	return block[:n:n]
}

func encode(trainOn, block []byte) []byte {
	var e Encoder
	e.Train(trainOn)
	dst := make([]byte, MaxEncoded(len(block)))
	size := e.Encode(dst, block)
	return dst[:size:size]
}

func TestBlocksComeBackUnderAnyAlphabet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 1000 {
		block := mixed(random, MinBlock+round*7)
		for _, trainOn := range [][]byte{block, nil, mixed(random, MinBlock)} {
			got := make([]byte, len(block))
			if err := Decode(got, encode(trainOn, block)); err != nil || !bytes.Equal(got, block) {
				t.Fatalf("round %d: the block of %d bytes came back changed: %v", round, len(block), err)
			}
		}
	}
}

func TestSavings(t *testing.T) {
	const size = 64 << 10
	random := rand.New(rand.NewPCG(3, 4))
	for name, c := range map[string]struct {
		block []byte
		share float64
	}{
		"text":     {draw(random, size, text, 1), 0.76},
		"runs":     {draw(random, size, allBytes(), 7), 0.39},
		"one byte": {make([]byte, size), 0.14},
		"noise":    {draw(random, size, allBytes(), 1), 1.01},
	} {
		if share := float64(len(encode(c.block, c.block))) / size; share > c.share {
			t.Errorf("%s takes %.3f of its size, want at most %.2f", name, share, c.share)
		}
	}
}

func TestRoutinesMatchTheirTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for round := range 500 {
		n := groupSize * (1 + round%(segmentSize/groupSize))
		src := mixed(random, n+1)
		segment := src[1:]
		var e Encoder
		e.Train(mixed(random, MinBlock))
		same := func(name string, size int, ours, twin func(dst []byte)) []byte {
			a, b := make([]byte, size+padding), make([]byte, size+padding)
			ours(a)
			twin(b)
			if !bytes.Equal(a[:size], b[:size]) {
				t.Fatalf("round %d: %s differs from its twin", round, name)
			}
			return a
		}
		changes := same("markChanges", n/8,
			func(dst []byte) { markChanges(dst[:n/8], src) }, func(dst []byte) { markChangesPortable(dst[:n/8], src) })[:n/8]
		marked := same("dropRepeats", countBits(changes),
			func(dst []byte) { dropRepeats(dst, changes, segment) }, func(dst []byte) { dropRepeatsPortable(dst, changes, segment) })
		marked = append([]byte{src[0]}, marked...)
		same("restoreRepeats", n,
			func(dst []byte) { restoreRepeats(dst, changes, marked) }, func(dst []byte) { restoreRepeatsPortable(dst, changes, marked) })
		packed := same("pack", n*3/4+n/8,
			func(dst []byte) { pack(dst, dst[n*3/4:], segment, &e.alphabet, &e.codes) },
			func(dst []byte) { packPortable(dst, dst[n*3/4:], segment, &e.codes) })
		same("unpack", n,
			func(dst []byte) { unpack(dst[:n], packed, &e.alphabet) }, func(dst []byte) { unpackPortable(dst[:n], packed, &e.alphabet) })
	}
}

func TestEveryCutIsRefused(t *testing.T) {
	block := mixed(rand.New(rand.NewPCG(7, 8)), 12_000)
	encoded := encode(block, block)
	for size := range encoded {
		if Decode(make([]byte, len(block)), encoded[:size:size]) == nil {
			t.Fatalf("took %d of %d bytes", size, len(encoded))
		}
	}
}

func FuzzDecodeStaysInItsBlock(f *testing.F) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 100 {
		block := mixed(random, 3000)
		encoded := encode(block, block)
		for range 20 {
			encoded[random.IntN(len(encoded))] = byte(random.Uint32())
		}
		f.Add(encoded, uint16(len(block)))
	}
	f.Fuzz(func(t *testing.T, encoded []byte, size uint16) {
		dst := make([]byte, int(size)+groupSize)
		_ = Decode(dst[:size], encoded) // either outcome will do
		if !bytes.Equal(dst[size:], make([]byte, groupSize)) {
			t.Fatal("wrote past the block")
		}
	})
}
