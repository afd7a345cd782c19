package tempspace

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/pagecache"
)

func TestWaitingIsUsedUpByWhatItBuys(t *testing.T) {
	const block = 1e6
	for waited, want := range map[time.Duration]int{leastWait: 0, 150 * time.Millisecond: 20, time.Hour: 90} {
		space, blocks := newSpace(t, Options{}), 0
		for space.NoteWait(waited); space.Slow(block); {
			blocks++
		}
		if blocks != want {
			t.Errorf("%v buys %d blocks, want %d", waited, blocks, want)
		}
	}
}

func TestReadsCountOnlyOnceTheCacheOverflows(t *testing.T) {
	const memory = 6 << 20
	usual := pagecache.Memory
	pagecache.Memory = func() int64 { return memory }
	defer func() { pagecache.Memory = usual }()
	space := newSpace(t, Options{})
	if space.NoteRead(1e6, time.Second); space.Slow(0) {
		t.Error("a slow read counts while all runs are in the cache")
	}
	file, text := space.Create(), bytes.Repeat([]byte("0123456789"), memory/10)
	_, err := io.Copy(file, io.LimitReader(bytes.NewReader(text), memory)) // in many writes
	must(t, err)
	if space.NoteRead(1e6, time.Second); !space.Slow(0) {
		t.Error("a slow read does not count")
	}
	if space.NoteRead(1e9, time.Millisecond); space.Slow(0) {
		t.Error("a fast read does not make up for it")
	}
	reader := file.Drain().(*drain)
	if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, text) || reader.ahead == 0 {
		t.Errorf("read %d of %d bytes, and ahead to %d: %v", len(got), len(text), reader.ahead, err)
	}
}
