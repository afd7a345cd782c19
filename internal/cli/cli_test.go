package cli

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs"
)

var everything = Command{
	Name: "tool", Takes: Spilling | Checkpoints | Parts | Lookup,
	Flags: func(flags *pflag.FlagSet) { Prefer(flags, "parallel", "temporary-directory") },
}

func parseLine(line string) (*settings, *pflag.FlagSet, error) {
	s := new(settings)
	flags := everything.defineFlags(s)
	return s, flags, parse(everything.Name, flags, strings.Fields(line), s)
}

func TestAbbreviations(t *testing.T) {
	s, flags, err := parseLine("--par 3 a --temp=x --temp-d y --buf 2 --part 1/2 -t= -- --stats")
	if err != nil {
		t.Fatal(err)
	}
	got := []any{s.threads, s.tempDirs, s.memory, s.input.Part.N, s.input.Sep, flags.Args()}
	if want := []any{3, []string{"x", "y"}, int64(2048), 2, "=", []string{"a", "--stats"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLookupSharesHowTextIsWritten(t *testing.T) {
	s, flags, err := parseLine("--csv -t ; --skip 2 --lookup-skip 0 --null NA --null a=- --types a:num --reject r --shard 1/2")
	if err != nil {
		t.Fatal(err)
	}
	want := source.Options{Format: format.CSV, Sep: ";", Nulls: []string{"NA"}, FlagPrefix: lookupPrefix, AllValues: true}
	if got := s.lookupOptions(flags); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("-S1M --to=csv --sta -zt, --shard 1/2 --ke")
	f.Fuzz(func(t *testing.T, line string) {
		if s, _, err := parseLine(line); err == nil && (s.threads < 0 || s.fanIn == 1 || s.memory < -1 || s.input.Skip < 0) {
			t.Errorf("%q gave %+v", line, s)
		}
	})
}

func TestEveryOptionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/options.md")
	if err != nil {
		t.Fatal(err)
	}
	_, flags, _ := parseLine("")
	flags.VisitAll(func(f *pflag.Flag) {
		if !strings.Contains(string(page), "--"+strings.TrimPrefix(f.Name, lookupPrefix)) {
			t.Errorf("docs/options.md lacks --%s", f.Name)
		}
	})
}

func TestAPanicIsOneLine(t *testing.T) {
	t.Setenv("GOTRACEBACK", "")
	var stderr strings.Builder
	err := guard(func() error { panic("two\nlines") })
	if _, _ = (&console{file: &stderr}).Write([]byte(err.Error() + "\n")); !strings.HasPrefix(stderr.String(), `internal error: two\nlines;`) {
		t.Errorf("got %q", stderr.String())
	}
}

func TestAMessageReplacesTheBar(t *testing.T) {
	var screen strings.Builder
	c := &console{file: &screen}
	c.showBar("bar")
	_, _ = c.Write([]byte("note\n"))
	c.closeBar()
	c.showBar("late")
	if got, want := screen.String(), "bar\x1b[K\r\x1b[Knote\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBarFitsItsLine(t *testing.T) {
	p := progress{phase: "merge", done: 256 << 20, total: 1 << 30, elapsed: 2 * time.Second}
	if got, want := p.bar("xsort", 79), "xsort: merge [====>-------------] 25% of 1 GiB, 128 MiB/s, 6s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for width := range 200 {
		for _, p := range []progress{p, {phase: "read", total: 5}, {phase: "read", done: 5}} {
			if line := p.bar("xsort", width); len(line) > width {
				t.Errorf("%q is wider than %d", line, width)
			}
		}
	}
}

func TestAFailedJobLeavesItsTrace(t *testing.T) {
	temp, err := tempspace.New(tempspace.Options{})
	if err != nil {
		t.Fatal(err)
	}
	env := &job.Env{Name: "tool", FS: vfs.OS{}, Meter: new(job.Meter), Temp: temp}
	s, failure := settings{trace: filepath.Join(t.TempDir(), "trace"), progress: "never"}, errors.New("failure")
	err = s.report(env, &console{}, func() error {
		env.Meter.Begin("read", 0)
		env.Meter.Begin("merge", 0)
		return failure
	})
	text, _ := os.ReadFile(s.trace)
	var trace struct{ TraceEvents []struct{ Ph, Name string } }
	if !errors.Is(err, failure) || json.Unmarshal(text, &trace) != nil {
		t.Fatalf("got %v and %s", err, text)
	}
	var phases []string
	for _, event := range trace.TraceEvents {
		if event.Ph == "X" {
			phases = append(phases, event.Name)
		}
	}
	if got := strings.Join(phases, " "); got != "tool read merge" {
		t.Errorf("the phases are %q", got)
	}
}
