package sortkey

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// checkOrder compares keys with other bytes after them, which also shows that no
// key is a prefix of another.
func checkOrder[T any](t *testing.T, draw func(*rand.Rand) T, compare func(a, b T) int, encode func([]byte, T) []byte) {
	t.Helper()
	r := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		a, b := draw(r), draw(r)
		x, y := encode([]byte("k"), a), encode([]byte("k"), b)
		want := compare(a, b)
		if bytes.Equal(x, y) != (want == 0) || want != 0 && bytes.Compare(append(x, 0xff), append(y, 0)) != want {
			t.Fatalf("%v and %v have keys %x and %x", a, b, x, y)
		}
		Descending(x[1:])
		Descending(y[1:])
		if bytes.Compare(x, y) != -want {
			t.Fatalf("%v and %v have descending keys %x and %x", a, b, x, y)
		}
	}
}

func drawBytes(r *rand.Rand) []byte {
	b := bytes.Repeat([]byte("a"), r.IntN(1<<r.IntN(6)))
	for len(b) > 0 && r.IntN(2) == 0 {
		b[r.IntN(len(b))] = "\x00\x01\x02\x80\x81\xff"[r.IntN(6)]
	}
	return b
}

func TestOrder(t *testing.T) {
	checkOrder(t, drawBytes, bytes.Compare, AppendBytes)
	checkOrder(t, func(r *rand.Rand) uint64 { return r.Uint64() >> r.IntN(65) }, cmp.Compare, AppendUint)
	checkOrder(t, func(r *rand.Rand) int64 { return int64(r.Uint64()) >> r.IntN(64) }, cmp.Compare, AppendInt)
	checkOrder(t, func(r *rand.Rand) int { return r.IntN(2) }, cmp.Compare, func(dst []byte, v int) []byte { return AppendBool(dst, v == 1) })
	checkOrder(t, func(r *rand.Rand) float64 {
		special := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), math.Float64frombits(r.Uint64()), r.NormFloat64()}
		return special[r.IntN(len(special))]
	}, cmp.Compare, AppendFloat)
	checkOrder(t, func(r *rand.Rand) time.Time {
		return time.Unix(int64(r.Uint64())>>(20+r.IntN(44)), r.Int64N(1e9)>>r.IntN(32)).In(time.FixedZone("", r.IntN(9)*3600))
	}, time.Time.Compare, AppendTime)
}

func checkBytes(t *testing.T, text []byte) {
	t.Helper()
	buf := bytes.Repeat([]byte("#"), 2*len(text)+20)
	key := AppendBytes(buf[:0], text)
	if len(key) != BytesLen(text) || bytes.IndexByte(key, 0) != len(key)-1 || !bytes.Equal(key, AppendString(nil, string(text))) {
		t.Fatalf("%q has key %q", text, key)
	}
	if len(bytes.Trim(buf[len(key):], "#")) > 0 {
		t.Fatalf("%q wrote past its key", text)
	}
	if _, _, ok := CutBytes(nil, key[:len(key)-1]); ok {
		t.Fatalf("%q decodes without its end", text)
	}
	if got, rest, ok := CutBytes(buf[:0], buf[:len(key)+1]); !ok || !bytes.Equal(got, text) || string(rest) != "#" {
		t.Fatalf("%q decodes as %q, %q, %v", text, got, rest, ok)
	}
}

func TestBytesComeBack(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		checkBytes(t, drawBytes(r))
	}
}

func FuzzBytes(f *testing.F) {
	f.Add([]byte("a\x01\x00b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		checkBytes(t, data)
		if text, rest, ok := CutBytes(nil, data); ok && !bytes.Equal(append(AppendBytes(nil, text), rest...), data) {
			t.Fatalf("%q is no key, but decodes as %q", data, text)
		}
	})
}
