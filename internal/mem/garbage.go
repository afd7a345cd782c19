package mem

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// collector is what LimitGarbage has asked of Go's.
var collector struct {
	sync.Mutex
	allowed int64
	percent int // 0 until the first call
}

// LimitGarbage has the collector run before more than so many bytes are garbage. Go takes only a share of
// the live heap, so the share is set again after each collection. Data lives outside the heap, so these are cheap.
func LimitGarbage(allowed int64) {
	collector.Lock()
	defer collector.Unlock()
	if collector.percent == 0 {
		afterEachCollection(func() {
			collector.Lock()
			defer collector.Unlock()
			setGCPercent()
		})
	}
	collector.allowed = allowed
	setGCPercent()
}

func setGCPercent() {
	const (
		smallestHeap = 4 << 20 // the heap may always grow to the percentage of this
		leastPercent = 2       // below this the collector would never rest
		mostPercent  = 1000    // more saves no time, and would let a heap that has just grown go far past what is allowed
	)
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := int64(sample[0].Value.Uint64())
	ofLive, ofSmallest := collector.allowed/(live/100+1), (live+collector.allowed)/(smallestHeap/100)
	percent := int(min(max(min(ofLive, ofSmallest), leastPercent), mostPercent))
	if percent != collector.percent {
		collector.percent = percent
		debug.SetGCPercent(percent)
	}
}

func afterEachCollection(do func()) {
	AfterNextCollection(func() {
		do()
		afterEachCollection(do)
	})
}

// AfterNextCollection calls do on another goroutine once the collector has run.
func AfterNextCollection(do func()) {
	runtime.AddCleanup(new(*byte), func(struct{}) { do() }, struct{}{})
}
