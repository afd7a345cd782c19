package serial

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/xsort/xsort/bench/internal/proc"
	"github.com/xsort/xsort/bench/internal/serial/probe"
)

// A Profile is the CPU time of some runs of commands that Build made, less that of the probe.
type Profile struct {
	Total time.Duration
	Sites []probe.Site // the costliest first
}

// ProfileOf adds up the reports of the runs.
func ProfileOf(runs []proc.Usage) (p Profile, err error) {
	for _, run := range runs {
		total := time.Duration(run.CPU * float64(time.Second))
		afterReport, reports := total, 0
		for line := range strings.Lines(run.Stderr) {
			if text, isReport := strings.CutPrefix(line, probe.ReportPrefix); isReport {
				var report probe.Report
				if err := json.Unmarshal([]byte(text), &report); err != nil {
					return p, err
				}
				p.add(report.Sites...)
				afterReport -= report.CPU
				total -= report.Probe
				reports++
			}
		}
		if reports != len(run.Peaks) {
			return p, fmt.Errorf("%d commands made %d reports", len(run.Peaks), reports)
		}
		p.Total += total
		p.add(probe.Site{Kind: probe.Phase, Place: "the end of the process", CPU: max(0, afterReport)})
	}
	slices.SortFunc(p.Sites, func(a, b probe.Site) int { return cmp.Compare(b.CPU, a.CPU) })
	return p, nil
}

func (p *Profile) add(sites ...probe.Site) {
	for _, site := range sites {
		if i := slices.IndexFunc(p.Sites, func(s probe.Site) bool { return s.Kind == site.Kind && s.Place == site.Place }); i >= 0 {
			p.Sites[i].CPU += site.CPU
		} else {
			p.Sites = append(p.Sites, site)
		}
	}
}

// Share returns the part of all CPU time that went to sections of the given kinds.
func (p Profile) Share(kinds ...probe.Kind) (share float64) {
	for _, site := range p.Sites {
		if slices.Contains(kinds, site.Kind) {
			share += site.CPU.Seconds() / p.Total.Seconds()
		}
	}
	return share
}

// Serial returns the share in which only one worker can run, apart from the write of the output.
func (p Profile) Serial() float64 { return p.Share(probe.Phase, probe.Lock, probe.Turn) }
