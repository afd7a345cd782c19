package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/job"
)

func TestTimeLeftIsForTheWholeJob(t *testing.T) {
	for _, c := range []struct {
		unread, unmerged int64
		want             string
	}{{0, 0, " 30s left"}, {100, 0, " 40s left"}, {0, 50, " 50s left"}} {
		meter := new(job.Meter)
		meter.Begin("read", 400)
		meter.Done.Store(100)
		meter.Unread.Store(c.unread)
		meter.Unmerged.Store(c.unmerged)
		p, _ := measureProgress(meter, meter.Phases()[0].Start.Add(10*time.Second))
		if got := p.figures(); !strings.HasSuffix(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
