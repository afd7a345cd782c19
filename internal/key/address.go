package key

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"unsafe"

	"github.com/xsort/xsort/internal/decimal"
)

// The key of an address is a head, its 4 or 16 bytes, and three bytes for what follows it.
const (
	headIPv4 = 0x44
	headIPv6 = 0x46
)

// What may follow an address, in order: a network comes before the address that it starts with.
const (
	withPrefix = iota
	withNothing
	withPort
)

// An address is an IP address, alone or with the length of a network's prefix or a port.
type address struct {
	netip.Addr
	with   byte
	number uint16
}

// parseAddress reads 10.0.0.1, ::1, 10.0.0.0/8, 10.0.0.1:80 or [::1]:80. An IPv4 address in IPv6 form is that IPv4 address.
func parseAddress(value []byte) (a address, ok bool) {
	value = decimal.TrimSpace(value)
	text := unsafe.String(unsafe.SliceData(value), len(value)) // netip keeps only a zone, and those are refused
	colons, points := bytes.Count(value, []byte(":")), bytes.Count(value, []byte("."))
	var err error
	switch {
	case colons < 2 && points != 3 || bytes.IndexByte(value, '%') >= 0:
		return a, false
	case bytes.IndexByte(value, '/') >= 0:
		var prefix netip.Prefix
		prefix, err = netip.ParsePrefix(text)
		return address{prefix.Addr(), withPrefix, uint16(prefix.Bits())}, err == nil
	case colons == 1 || value[0] == '[':
		var endpoint netip.AddrPort
		endpoint, err = netip.ParseAddrPort(text)
		a = address{endpoint.Addr(), withPort, endpoint.Port()}
	default:
		a.with = withNothing
		a.Addr, err = netip.ParseAddr(text)
	}
	a.Addr = a.Unmap()
	return a, err == nil
}

// IsAddress reports whether the modifier ip reads value.
func IsAddress(value []byte) bool {
	_, ok := parseAddress(value)
	return ok
}

func notAnAddress(value []byte) error {
	return fmt.Errorf("%.40q is not an IP address; use --null or --reject", value)
}

func appendAddress(dst []byte, a address) []byte {
	all := a.As16()
	if a.Is4() {
		dst = append(append(dst, headIPv4), all[12:]...)
	} else {
		dst = append(append(dst, headIPv6), all[:]...)
	}
	return binary.BigEndian.AppendUint16(append(dst, a.with), a.number)
}

// appendAddressLimit appends a bound above all that a covers: every address of a network, every port of an address.
func appendAddressLimit(dst []byte, a address) []byte {
	start := len(dst)
	dst = appendAddress(dst, a)
	if a.with == withPort {
		return append(dst, 0xff)
	}
	for bit := int(a.number); a.with == withPrefix && bit < a.BitLen(); bit++ {
		dst[start+1+bit/8] |= 0x80 >> (bit % 8)
	}
	return append(dst[:start+1+a.BitLen()/8], 0xff)
}

func addressLen(head byte) int {
	if head == headIPv4 {
		return 1 + 4 + 3
	}
	return 1 + 16 + 3
}

func describeAddress(key []byte) []byte {
	end := len(key) - 3
	addr, _ := netip.AddrFromSlice(key[1:end])
	switch number := binary.BigEndian.Uint16(key[end+1:]); key[end] {
	case withPrefix:
		return fmt.Appendf(nil, "%v/%d", addr, number)
	case withPort:
		return netip.AddrPortFrom(addr, number).AppendTo(nil)
	}
	return addr.AppendTo(nil)
}
