package sortkey_test

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/xsort/xsort/extsort/sortkey"
)

// Order sales by region, then by amount from the largest down.
func Example() {
	type sale struct {
		region string
		amount float64
	}
	largestFirst := sortkey.Desc(sortkey.AppendFloat)
	keyOf := func(s sale) []byte { return largestFirst(sortkey.AppendString(nil, s.region), s.amount) }
	sales := []sale{{"south", 5}, {"north", -2.5}, {"north", 10}}
	slices.SortFunc(sales, func(a, b sale) int { return bytes.Compare(keyOf(a), keyOf(b)) })
	fmt.Println(sales)
	// Output: [{north 10} {north -2.5} {south 5}]
}

// Order scores from the highest down, with the missing ones last.
func ExampleNullsLast() {
	appendScore := sortkey.NullsLast(sortkey.Desc(sortkey.AppendInt))
	scores := []*int64{new(int64(3)), nil, new(int64(12))}
	slices.SortFunc(scores, func(a, b *int64) int { return bytes.Compare(appendScore(nil, a), appendScore(nil, b)) })
	fmt.Println(*scores[0], *scores[1], scores[2])
	// Output: 12 3 <nil>
}

func ExampleAppendInt() {
	for _, v := range []int64{-300, -1, 0, 7, 300} {
		fmt.Printf("%x\n", sortkey.AppendInt(nil, v))
	}
	// Output:
	// 7dfed4
	// 7f
	// 80
	// 8107
	// 82012c
}

func ExampleAppendTime() {
	noon := time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC)
	inTokyo := noon.In(time.FixedZone("JST", 9*60*60))
	fmt.Println(bytes.Equal(sortkey.AppendTime(nil, noon), sortkey.AppendTime(nil, inTokyo)))
	// Output: true
}

func ExampleCutBytes() {
	key := sortkey.AppendUint(sortkey.AppendString(nil, "north"), 7)
	region, rest, ok := sortkey.CutBytes(nil, key)
	fmt.Printf("%s %x %v\n", region, rest, ok)
	// Output: north 0107 true
}
