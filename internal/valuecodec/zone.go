package valuecodec

import (
	"encoding/binary"
	"reflect"
	"time"
	"unsafe"
)

// A zoneTable numbers the locations of times, which are too large to write out in every value.
//
// The first ones go by address, so that their times come back the same even for ==. But time.Parse may make
// a new location for every time, so later ones go by content, and once the table is full they are written out.
type zoneTable struct {
	zones     []*time.Location
	byAddress map[*time.Location]int
	byContent map[string]int
	size      int    // the memory that byContent holds on to
	content   *Codec // of a time.Location
	scratch   []byte
}

// A location with its history takes up to 4 KiB, so each way of numbering holds on to about 1 MiB.
const (
	maxZonesByAddress = 256
	maxZoneContent    = 1 << 20
	zoneOverhead      = 256 // a location without its history, and its entry in the map
)

// A location is stored as a uvarint: one of these, or firstZone plus its number.
const (
	nilZone    = iota // UTC, as a time holds it
	localZone         // time.Local, which must stay itself
	inlineZone        // its content follows
	firstZone
)

func (c *Codec) appendZone(dst []byte, zone *time.Location) []byte {
	switch zone {
	case nil:
		return append(dst, nilZone)
	case time.Local:
		return append(dst, localZone)
	}
	t := &c.zones
	// A map's key is compared with ==, so no other address will do for it.
	number, found := t.numberByAddress(zone, c.inMapKey)
	if !found {
		number, found, c.err = t.numberByContent(zone)
	}
	if !found {
		return append(binary.AppendUvarint(append(dst, inlineZone), uint64(len(t.scratch))), t.scratch...)
	}
	return binary.AppendUvarint(dst, uint64(firstZone+number))
}

func (t *zoneTable) add(zone *time.Location) int {
	t.zones = append(t.zones, zone)
	return len(t.zones) - 1
}

func (t *zoneTable) numberByAddress(zone *time.Location, always bool) (number int, found bool) {
	number, found = t.byAddress[zone]
	if found || !always && len(t.byAddress) >= maxZonesByAddress {
		return number, found
	}
	if t.byAddress == nil {
		t.byAddress = map[*time.Location]int{}
	}
	t.byAddress[zone] = t.add(zone)
	return t.byAddress[zone], true
}

// numberByContent leaves the zone's content in t.scratch.
func (t *zoneTable) numberByContent(zone *time.Location) (number int, found bool, err error) {
	if t.content == nil {
		if t.content, err = New(reflect.TypeFor[time.Location]()); err != nil {
			return 0, false, err
		}
		t.byContent = map[string]int{}
	}
	if t.scratch, err = t.content.Append(t.scratch[:0], unsafe.Pointer(zone)); err != nil {
		return 0, false, err
	}
	number, found = t.byContent[string(t.scratch)]
	if found || t.size >= maxZoneContent {
		return number, found, nil
	}
	number = t.add(zone)
	t.byContent[string(t.scratch)] = number
	t.size += 2*len(t.scratch) + zoneOverhead // the key, and its location
	return number, true, nil
}

func (d *Decoder) readZone(data []byte, zone **time.Location) []byte {
	t := &d.codec.zones
	code, data := cutUvarint(data)
	switch code {
	case nilZone:
	case localZone:
		*zone = time.Local
	case inlineZone:
		var content []byte
		content, data = cutString(data)
		*zone = new(time.Location)
		t.content.NewDecoder().Decode(unsafe.Pointer(*zone), content)
	default:
		*zone = t.zones[code-firstZone]
	}
	return data
}
