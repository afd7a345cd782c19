package cli

import (
	"bufio"
	"fmt"
	"time"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/job"
)

// A tracer writes a job's course in Chrome's trace event format. Samples go straight to the file.
type tracer struct {
	env   *job.Env
	start time.Time
	file  *atomicfile.File
	out   *bufio.Writer // keeps its first error for Flush
	stop  func()
}

func startTrace(env *job.Env, path string, start time.Time) (*tracer, error) {
	file, err := atomicfile.Create(env.FS, path)
	if err != nil {
		return nil, err
	}
	t := &tracer{env: env, start: start, file: file, out: bufio.NewWriter(file)}
	_, _ = fmt.Fprintf(t.out, `{"displayTimeUnit":"ms","traceEvents":[`+"\n"+
		`{"ph":"M","pid":1,"tid":1,"name":"process_name","args":{"name":%q}}`, env.Name)
	t.event(`"ph":"M","name":"thread_name","args":{"name":"phases"}`)
	t.sample(start)
	// Samples grow apart as the job goes on, so that a day's trace is not much larger than a minute's.
	const shortest, perLifetime = 10 * time.Millisecond, 500
	t.stop = every(shortest, func() time.Duration {
		now := time.Now()
		t.sample(now)
		return max(shortest, now.Sub(start)/perLifetime)
	})
	return t, nil
}

func (t *tracer) event(format string, args ...any) {
	_, _ = fmt.Fprintf(t.out, ",\n"+`{"pid":1,"tid":1,`+format+"}", args...)
}

func (t *tracer) sample(now time.Time) {
	const counter = `"ph":"C","ts":%d,"name":`
	at, env := now.Sub(t.start).Microseconds(), t.env
	rss, _ := resident()
	t.event(counter+`"memory","args":{"resident_bytes":%d}`, at, rss)
	t.event(counter+`"cap","args":{"bytes":%d}`, at, env.Cap)
	t.event(counter+`"temp","args":{"used_bytes":%d}`, at, env.Temp.Used())
	t.event(counter+`"runs","args":{"spilled":%d}`, at, env.Meter.Runs.Load())
	t.event(counter+`"rows","args":{"in":%d,"out":%d}`, at, env.Meter.RowsIn.Load(), env.Meter.RowsOut.Load())
}

func (t *tracer) finish(end time.Time) error {
	defer t.file.Abort()
	t.stop()
	t.sample(time.Now())
	for _, s := range append([]span{{t.env.Name, t.start, end.Sub(t.start)}}, spans(t.env.Meter, end)...) {
		// Both ends are rounded alike, or a phase could seem to overlap the next.
		from, to := s.start.Sub(t.start).Microseconds(), (s.start.Sub(t.start) + s.length).Microseconds()
		t.event(`"ph":"X","name":%q,"ts":%d,"dur":%d`, s.name, from, to-from)
	}
	_, _ = t.out.WriteString("\n]}\n")
	if err := t.out.Flush(); err != nil {
		return err
	}
	return t.file.Commit()
}
