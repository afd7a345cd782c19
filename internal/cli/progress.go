package cli

import (
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
)

// startProgress shows progress as the options ask: a bar on a terminal, and plain lines anywhere else.
func (s *settings) startProgress(env *job.Env, console *console, start time.Time) (stop func()) {
	isTerminal := func(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
	canDraw := isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"
	rowsOnScreen := (s.output.Path == "" || s.output.Path == "-" || strings.HasPrefix(s.output.Path, "/dev/")) && isTerminal(os.Stdout)
	if s.progress == "never" || s.progress == "auto" && (!canDraw || rowsOnScreen) {
		return func() {}
	}
	if !canDraw {
		stop := every(time.Second, func() time.Duration {
			if p, ok := measureProgress(env.Meter, time.Now()); ok {
				env.Notice("%s %s", p.phase, p.figures())
			}
			return min(max(time.Since(start)/4, time.Second), time.Minute) // a long job must not flood its log
		})
		return func() {
			stop()
			if s.stats != "json" { // whose reader expects nothing else from a short job
				env.Notice("ended after %s", time.Since(start).Round(time.Millisecond))
			}
		}
	}
	const frame = 200 * time.Millisecond // looks alive, and can still be read
	delay := time.Second
	if s.progress == "always" {
		delay = frame / 4
	}
	return every(delay, func() time.Duration {
		// A command that still waits for its first row leaves the line to the one before it in the pipeline.
		if p, ok := measureProgress(env.Meter, time.Now()); ok && claimTerminal() {
			width, _, err := term.GetSize(int(os.Stderr.Fd()))
			if err != nil || width == 0 {
				width = 80
			}
			console.showBar(p.bar(env.Name, width-1)) // a full line would wrap
		}
		return frame
	})
}

// progress is how far the current phase has come.
type progress struct {
	phase       string
	done, total int64 // bytes; total is 0 if unknown
	elapsed     time.Duration
	later       float64 // bytes that the phases after it are expected to get through
}

func measureProgress(meter *job.Meter, now time.Time) (p progress, started bool) {
	phases := meter.Phases()
	if len(phases) == 0 {
		return p, false
	}
	current := phases[len(phases)-1]
	p = progress{current.Name, meter.Done.Load(), meter.Total.Load(), now.Sub(current.Start), float64(meter.Unread.Load())}
	if p.total > 0 {
		p.done = min(p.done, p.total)
		// The rest of the phase will spill as the part so far has, and all of that is then merged.
		p.later += float64(meter.Unmerged.Load()) * float64(p.total) / float64(max(p.done, 1))
	}
	return p, true
}

func (p progress) figures() string {
	rate := float64(p.done) / max(p.elapsed, time.Millisecond).Seconds()
	text := mem.FormatSize(p.done)
	if p.total > 0 {
		text = fmt.Sprintf("%d%% of %s", int(100*float64(p.done)/float64(p.total)), mem.FormatSize(p.total))
	}
	text += ", " + mem.FormatSize(int64(rate)) + "/s"
	const longestGuess = 1000 * 3600 // seconds; more means that the job has stalled
	if left := (float64(p.total-p.done) + p.later) / rate; p.total > 0 && left < longestGuess {
		text += fmt.Sprintf(", %s left", time.Duration(left+0.999)*time.Second)
	}
	return text
}

// bar returns one line of at most the given width.
func (p progress) bar(command string, width int) string {
	const roomForFigures, narrowest, widest = 46, 8, 50 // the room is fixed, so that the bar's length is too
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %-5s ", command, p.phase)
	if room := min(width-b.Len()-roomForFigures, widest); p.total > 0 && room >= narrowest {
		cells := room - len("[]")
		filled := int(math.Round(float64(cells) * float64(p.done) / float64(p.total)))
		done := strings.Repeat("=", filled)
		if filled > 0 && p.done < p.total {
			done = done[1:] + ">"
		}
		fmt.Fprintf(&b, "[%s%s] ", done, strings.Repeat("-", cells-filled))
	}
	b.WriteString(p.figures())
	return b.String()[:min(b.Len(), width)]
}
