package valuecodec_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"net/url"
	"reflect"
	"strings"
	"time"
	_ "time/tzdata"
	"unsafe"
)

type (
	day     time.Time
	address netip.Addr
	label   string
	stamped struct {
		time.Time
		Note string
	}
	tree struct {
		Value    int8
		Children []*tree
	}
	// shout loses its case if it is asked to encode itself.
	shout string
)

func (s shout) MarshalText() ([]byte, error) { return []byte(strings.ToUpper(string(s))), nil }

func typesOf(values ...any) (types []reflect.Type) {
	for _, value := range values {
		types = append(types, reflect.TypeOf(value))
	}
	return types
}

var (
	basicTypes = typesOf(false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		float32(0), 0.0, "", label(""), time.Duration(0))
	keyTypes   = append(typesOf(time.Time{}, netip.Addr{}, netip.AddrPort{}, [2]string{}, uintptr(0), 0i, struct{}{}, shout("")), basicTypes...)
	otherTypes = append(typesOf(day{}, address{}, stamped{}, tree{}, big.Int{}, &big.Int{}, big.Rat{}, netip.Prefix{}, url.URL{}, time.UTC),
		reflect.TypeFor[any](), reflect.TypeFor[any]())

	newYork, _ = time.LoadLocation("America/New_York")
	now        = time.Now() // with a monotonic reading
)

// A generator makes random types and values. A basic one makes only what msgpack might carry.
type generator struct {
	*rand.Rand
	basic bool
}

func newGenerator(seed uint64, basic bool) generator {
	return generator{rand.New(rand.NewPCG(seed, 0)), basic}
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) newType(depth int) reflect.Type {
	if depth == 0 {
		if g.basic {
			return pick(g, basicTypes...)
		}
		return pick(g, pick(g, keyTypes, otherTypes)...)
	}
	switch g.IntN(8) {
	case 0:
		return reflect.PointerTo(g.newType(depth - 1))
	case 1:
		return reflect.SliceOf(g.newType(depth - 1))
	case 2:
		return reflect.ArrayOf(g.IntN(3), g.newType(depth-1))
	case 3:
		keys := keyTypes
		if g.basic {
			keys = basicTypes
		}
		return reflect.MapOf(pick(g, keys...), g.newType(depth-1))
	case 4:
		return g.newType(0)
	}
	fields := make([]reflect.StructField, g.IntN(5))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: g.newType(depth - 1)}
		if !g.basic && g.IntN(2) == 0 {
			fields[i].Name, fields[i].PkgPath = fmt.Sprint("f", i), "generated"
		}
	}
	return reflect.StructOf(fields)
}

// newValue returns a pointer to a random t.
func (g generator) newValue(t reflect.Type, depth int) reflect.Value {
	value := reflect.New(t)
	g.fill(value.Elem(), depth)
	return value
}

func (g generator) zone() *time.Location {
	return pick(g, time.UTC, time.Local, newYork, time.FixedZone(pick(g, "", "X"), g.IntN(50_000)))
}

func (g generator) time() time.Time {
	return pick(g, time.Time{}, now, time.Unix(g.Int64N(1<<40)-1<<39, g.Int64N(1e9)).In(g.zone()))
}

func (g generator) addr() netip.Addr {
	return pick(g, netip.Addr{}, netip.AddrFrom4([4]byte{10, byte(g.Int())}), netip.MustParseAddr("::ffff:1.2.3.4"),
		netip.IPv6Loopback(), netip.MustParseAddr("fe80::1%eth0"))
}

// known returns a value of a type that only its own package can make, or nil.
func (g generator) known(t reflect.Type) any {
	switch reflect.Zero(t).Interface().(type) {
	case time.Time, day:
		return g.time()
	case *time.Location:
		return g.zone()
	case netip.Addr, address:
		return g.addr()
	case big.Int:
		return *new(big.Int).Lsh(big.NewInt(g.Int64()-1<<62), g.UintN(200))
	}
	return nil
}

func (g generator) fill(v reflect.Value, depth int) {
	t := v.Type()
	if known := g.known(t); known != nil {
		v.Set(reflect.ValueOf(known).Convert(t))
		return
	}
	isNil := depth <= 0 || g.IntN(4) == 0
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(g.IntN(2) == 0)
	case v.CanInt():
		v.SetInt(int64(g.Uint64()) >> g.IntN(64))
	case v.CanUint():
		v.SetUint(g.Uint64() >> g.IntN(64))
	case v.CanFloat():
		v.SetFloat(g.NormFloat64())
	case v.CanComplex():
		v.SetComplex(complex(g.Float64(), g.Float64()))
	case kind == reflect.String:
		v.SetString(strings.Repeat(pick(g, "é", "\x00", "\xff", "a"), pick(g, 0, 1, 3, 200, 600)))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			g.fill(reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem(), depth) // unexported ones too
		}
	case kind == reflect.Array:
		g.fillElements(v, depth)
	case isNil:
	case kind == reflect.Pointer:
		v.Set(g.newValue(t.Elem(), depth-1))
	case kind == reflect.Interface:
		v.Set(g.newValue(g.newType(g.IntN(2)), depth-1).Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(t, g.IntN(4), 4))
		g.fillElements(v, depth-1)
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range g.IntN(4) {
			v.SetMapIndex(g.newValue(t.Key(), 1).Elem(), g.newValue(t.Elem(), depth-1).Elem())
		}
	}
}

func (g generator) fillElements(list reflect.Value, depth int) {
	for i := range list.Len() {
		g.fill(list.Index(i), depth)
	}
}
