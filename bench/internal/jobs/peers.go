package jobs

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xsort/xsort/bench/internal/proc"
)

// Settings are what every program in a comparison is given.
type Settings struct {
	Cap     int64
	Threads int
	Temp    string // an empty directory
	Output  string
}

// Peer is a program that we compare with, at its best settings.
type Peer struct {
	Name, Title string
	Own         bool     // it is our commands, so its output is checked
	Free        bool     // it takes all the memory that it wants
	OwnClock    bool     // it prints its seconds, which leave out its interpreter's start
	Version     []string // a command that prints the version, and fails where the peer is missing
	Install     string

	// Pipeline has no stages for a job that the peer cannot do.
	Pipeline func(Job, Settings) proc.Pipeline
}

// The peers that the runner needs by name.
var (
	Ours = Peer{Name: "xsort", Title: "xsort", Own: true, Version: []string{"xsort", "--version"}, Install: "leave out --no-build",
		Pipeline: func(j Job, s Settings) proc.Pipeline { return Own(j.Ours, s) }}
	Baseline = Peer{Name: "baseline", Title: "Baseline", Own: true,
		Pipeline: func(j Job, s Settings) proc.Pipeline { return Own(j.Baseline, s) }}
	gnu = Peer{Name: "gnu", Title: "GNU sort", Version: []string{"sh", "-ec", "datamash --version >/dev/null; sort --version"},
		Install: "apt install coreutils datamash", Pipeline: gnuPipeline}
	duckDB = Peer{Name: "duckdb", Title: "DuckDB, capped", Version: []string{"duckdb", "--version"},
		Install:  "micromamba install -c conda-forge duckdb-cli",
		Pipeline: func(j Job, s Settings) proc.Pipeline { return duckPipeline(j, s, j.SQL, false) }}
)

// Peers is every peer, in the order of a report's columns.
var Peers = []Peer{
	Baseline, gnu, duckDB,
	{Name: "lanrat", Title: "lanrat/extsort", Version: []string{"gosort", "--version"},
		Pipeline: func(j Job, s Settings) proc.Pipeline { return Own(j.Lanrat, s) }},
	{Name: "duckdb-free", Title: "DuckDB", Free: true, Version: duckDB.Version, Install: duckDB.Install,
		Pipeline: func(j Job, s Settings) proc.Pipeline { s.Cap = 0; return duckDB.Pipeline(j, s) }},
	{Name: "clickhouse", Title: "ClickHouse", Free: true, OwnClock: true,
		Version: []string{"node", "-p", `require("chdb").query("SELECT version()", "TSV")`},
		Install: "npm install chdb, then set NODE_PATH to its node_modules", Pipeline: clickHousePipeline},
	{Name: "polars", Title: "Polars", Free: true, OwnClock: true,
		Version: []string{"python3", "-c", "import polars; print(polars.__version__)"},
		Install: "micromamba install -c conda-forge polars", Pipeline: polarsPipeline},
	{Name: "miller", Title: "Miller", Free: true, Version: []string{"mlr", "--version"},
		Install: "apt install miller", Pipeline: millerPipeline},
}

// A Variant is our commands from another build, or planned for another number of cores.
type Variant struct {
	Name    string
	Dir     string // of the build, if it is not the usual one
	Threads int    // the cores that the commands believe in, if not 0
}

// Peer returns the variant as one side of a comparison.
func (v Variant) Peer() Peer {
	return Peer{Name: v.Name, Title: v.Name, Own: true, Pipeline: func(j Job, s Settings) proc.Pipeline {
		s.Threads = cmp.Or(v.Threads, s.Threads)
		p := Own(j.Ours, s)
		if v.Threads > 0 {
			p.Env = []string{fmt.Sprint("GOMAXPROCS=", v.Threads)}
		}
		for _, argv := range p.Stages {
			if slices.Contains(ownCommands, argv[0]) {
				argv[0] = filepath.Join(v.Dir, argv[0])
			}
		}
		return p
	}}
}

// Reference is the peer whose output ours must match.
func (j Job) Reference() Peer {
	if j.Want == "" {
		return gnu
	}
	reference := duckDB
	reference.Pipeline = func(j Job, s Settings) proc.Pipeline {
		s.Cap = 4 << 30
		return duckPipeline(j, s, j.Want, true)
	}
	return reference
}

var ownCommands = []string{"xsort", "xagg", "xjoin", "xdiff", "rawcat", "gosort"}

// Own spells out a command line of our commands.
func Own(line string, s Settings) proc.Pipeline {
	return shell(line, s, ownCommands, func(command string) []string {
		options := []string{"-S", fmt.Sprint(s.Cap, "b"), "--parallel", fmt.Sprint(s.Threads)}
		if command == "rawcat" {
			return options
		}
		return append(options, "-T", s.Temp)
	})
}

func gnuPipeline(j Job, s Settings) proc.Pipeline {
	p := shell(j.GNU, s, []string{"sort"}, func(string) []string {
		return []string{"-S", fmt.Sprint(s.Cap, "b"), fmt.Sprint("--parallel=", s.Threads), "--batch-size=200", "-T", s.Temp}
	})
	p.Env = []string{"LC_ALL=C"}
	return p
}

// shell gives the listed commands their options, and the last of them -o if it has a result to write.
func shell(line string, s Settings, commands []string, options func(command string) []string) (p proc.Pipeline) {
	if line == "" {
		return p
	}
	p.Stages, p.Stdout = proc.Stages(line), s.Output
	for i, argv := range p.Stages {
		if !slices.Contains(commands, argv[0]) {
			continue
		}
		for k, word := range argv {
			if name, ok := strings.CutPrefix(word, "TMP/"); ok {
				argv[k] = s.Temp + "/" + name
			}
		}
		p.Stages[i] = slices.Insert(argv, 1, options(argv[0])...)
		if i == len(p.Stages)-1 && !slices.Contains(argv, "-c") && !slices.Contains(argv, "--explain") {
			p.Stages[i], p.Stdout = slices.Insert(p.Stages[i], 1, "-o", s.Output), ""
		}
	}
	return p
}

func millerPipeline(j Job, s Settings) proc.Pipeline {
	if j.Miller == "" {
		return proc.Pipeline{}
	}
	format := cmp.Or(map[string]string{"txt": "--nidx --fs tab"}[j.Extension()], "--"+j.Extension())
	return proc.Pipeline{
		Stages: proc.Stages(fmt.Sprintf("mlr %s %s %s", format, j.Miller, j.Inputs()[0].Name)),
		Env:    []string{fmt.Sprint("GOMAXPROCS=", s.Threads)}, Stdout: s.Output,
	}
}
