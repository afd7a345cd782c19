package join

import (
	"bytes"
	"slices"
	"testing"
)

func TestPaddedKeysStayDistinct(t *testing.T) {
	values := [][]byte{nil, {}, {0xff}, {0xff, 0xff}, {0xff, 'a'}, {'a'}}
	want := [][]byte{nil, {0xff}, {0xff, 0xff}, {0xff, 0xff, 0xff}, {0xff, 'a'}, {'a'}}
	if got := padKeys(nil, values); !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("got %q, want %q", got, want)
	}
}
