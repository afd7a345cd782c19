package cli

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

const lookupPrefix = "lookup-"

// settings are the values of the shared options.
type settings struct {
	input, lookup source.Options
	output        sink.Options
	having        []compute.Option
	coverage      coverage.Policy

	memory               int64 // -1 if not given
	tempLimit            int64 // 0 if not given
	tempDirs             []string
	codec                rawfile.Codec
	exactCodec           bool
	threads, fanIn, cuts int
	keepRuns, checkpoint string

	explain                bool
	stats, trace, progress string

	help, version, man bool
	completion         string
	echo               bool
	given              []givenOption
}

func (c Command) defineFlags(s *settings) *pflag.FlagSet {
	flags := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	flags.SortFlags = false
	s.defineAbout(flags) // first, since Prefer keeps its list on --help
	if c.Flags != nil {
		c.Flags(flags)
		Group(flags, "Options")
	}
	s.defineSelection(flags, c.Takes)
	defineInput(flags, &s.input, "")
	Group(flags, "Input")
	if c.Takes&Lookup != 0 {
		defineInput(flags, &s.lookup, lookupPrefix)
		Group(flags, lookupGroup)
	}
	if c.Takes&Sides != 0 {
		defineSides(flags)
	}
	s.defineOutput(flags)
	s.defineResources(flags, c.Takes)
	s.defineCluster(flags, c.Takes)
	s.defineReports(flags)
	return flags
}

// defineInput defines the options that say how to read an input.
func defineInput(flags *pflag.FlagSet, o *source.Options, prefix string) {
	short := func(letter string) string {
		if prefix != "" {
			return ""
		}
		return letter
	}
	defineSteps(flags, o, prefix)
	Switch(flags, prefix+"lines", "read plain lines, whatever the file's name or first line", func() { o.Format = format.Lines })
	Switch(flags, prefix+"csv", "read delimited text with quoting", func() { o.Format = format.CSV })
	Switch(flags, prefix+"tsv", "read tab-separated text without quoting", func() { o.Format = format.TSV })
	Switch(flags, prefix+"jsonl", "read JSON Lines", func() { o.Format = format.JSONL })
	flags.StringVarP(&o.Sep, prefix+"field-separator", short("t"), "", "fields are separated by `SEP` (default: what the header shows)")
	alias(flags, prefix+"field-separator", prefix+"separator")
	flags.BoolVarP(&o.Whitespace, prefix+"whitespace", short("W"), false, "fields lie between runs of blanks; results are separated by tabs")
	flags.StringVar(&o.Escape, prefix+"escape", "", "`CHAR` protects a quote, a separator or a line end after it, as \\ does in MySQL's files")
	if prefix == "" {
		flags.BoolVarP(&o.Zero, "zero-terminated", "z", false, "read and write lines that end in NUL")
	}
	Switch(flags, prefix+"header", "the first row names the columns", func() { o.Header = source.WithHeader })
	Switch(flags, prefix+"no-header", "the first row is data; columns go by number", func() { o.Header = source.NoHeader })
	flags.StringVar(&o.Names, prefix+"names", "", "the columns are called `A,B,...`; the first row is data, unless --header is given")
	Switch(flags, prefix+"quotes", "fields may be quoted, whatever the separator", func() { o.Quoting = text.Quoted })
	Switch(flags, prefix+"no-quotes", "a quote is an ordinary character, whatever the separator", func() { o.Quoting = text.Unquoted })
	flags.Func(prefix+"skip", "drop the first `N` lines of each input", Count(0, func(n int) { o.Skip = n }))
	flags.Func(prefix+"skip-footer", "drop the last `N` lines of each input that are not blank; 0 says that the last is a row",
		Count(0, func(n int) { o.SkipFooter = &n }))
	flags.Func(prefix+"comment", "lines that start with `PREFIX` are no rows; '' says that there are none", func(start string) error {
		o.Comment = &start
		return nil
	})
	repeatRules := map[string]text.RepeatRule{"skip": text.SkipRepeats, "keep": text.KeepRepeats}
	Choice(flags, prefix+"repeated-header", "what to do with a row that equals the header; `HOW` is skip or keep (default: stop)", "",
		[]string{"skip", "keep"}, func(how string) { o.RepeatedHeader = repeatRules[how] })
	flags.StringVar(&o.Encoding, prefix+"encoding", "", "decode the input from `NAME`, such as latin1 or utf-16le")
	List(flags, &o.Types, prefix+"types", "declare and check `TYPES`, as in qty:int,day:date or auto")
	List(flags, &o.Nulls, prefix+"null", "read `[COLUMN=]TOKEN` as null, like an empty field; repeatable")
	Switch(flags, prefix+"decimal-comma", "numbers are written 7,50", func() { o.DecimalMark = ',' })
	Switch(flags, prefix+"decimal-point", "numbers are written 7.50", func() { o.DecimalMark = '.' })
	flags.StringVar(&o.Thousands, prefix+"thousands", "", "numbers have `CHAR` between their thousands")
	flags.BoolVar(&o.Accounting, prefix+"accounting", false, "numbers may have a currency, parentheses or a trailing minus, as in ($5.00)")
	flags.BoolVar(&o.Ragged, prefix+"ragged", false, "accept rows with too few or too many fields")
	flags.BoolVar(&o.Union, prefix+"union", false, "accept inputs with different columns, which are null where they are missing")
	flags.BoolVar(&o.KeepEmpty, prefix+"keep-empty", false, "keep rows that are nothing but separators")
	flags.Func(prefix+"reject", "divert bad rows to `FILE`, unchanged, and go on", path(func(name string) { o.Reject = name }))
	flags.Func(prefix+"max-rejects", "fail if more than `N` rows are diverted", Count(0, func(n int64) { o.MaxRejects = &n }))
}

// lookupOptions returns the options of the second input. It shares with the first those that say how text is
// written, unless it has its own, and none that names a column or a file. Nor does it share those that would
// misread a good file in silence: --skip-footer and --no-quotes.
func (s *settings) lookupOptions(flags *pflag.FlagSet) source.Options {
	own, shared := s.lookup, s.input
	given := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return flags.Changed(lookupPrefix + name) })
	}
	inherit(&own.Format, shared.Format, given("lines", "csv", "tsv", "jsonl"))
	ownSeparator := given("field-separator", "separator", "whitespace", "lines", "csv", "tsv", "jsonl")
	inherit(&own.Sep, shared.Sep, ownSeparator)
	inherit(&own.Whitespace, shared.Whitespace, ownSeparator)
	inherit(&own.Escape, shared.Escape, given("escape", "lines", "jsonl"))
	inherit(&own.Header, shared.Header, given("header", "no-header"))
	inherit(&own.Skip, shared.Skip, given("skip"))
	inherit(&own.Comment, shared.Comment, given("comment"))
	inherit(&own.RepeatedHeader, shared.RepeatedHeader, given("repeated-header"))
	inherit(&own.Quoting, shared.Quoting, given("quotes", "no-quotes") || shared.Quoting == text.Unquoted)
	inherit(&own.Encoding, shared.Encoding, given("encoding"))
	inherit(&own.DecimalMark, shared.DecimalMark, given("decimal-comma", "decimal-point"))
	inherit(&own.Thousands, shared.Thousands, given("thousands"))
	inherit(&own.Accounting, shared.Accounting, given("accounting"))
	inherit(&own.Ragged, shared.Ragged, given("ragged"))
	inherit(&own.Union, shared.Union, given("union"))
	inherit(&own.KeepEmpty, shared.KeepEmpty, given("keep-empty"))
	inherit(&own.Nulls, slices.DeleteFunc(slices.Clone(shared.Nulls), namesColumn), given("null"))
	own.Zero, own.FlagPrefix, own.ListFields = shared.Zero, lookupPrefix, s.output.NeedsColumns()
	own.StoresTypes, own.PlainNumbers = s.output.Parquet(), s.output.To == format.CSV
	own.AllValues = true // its fields are written as the first input's are
	return own
}

// inputOptions returns the options of the first input, with what the output asks of it.
func (s *settings) inputOptions() source.Options {
	o, out := s.input, s.output
	extension, _ := format.Extensions(out.Path)
	o.ListFields, o.StoresTypes, o.Written = out.NeedsColumns(), out.Parquet(), out.Columns.Named()
	o.PlainNumbers = out.To == format.CSV
	o.AllValues = out.Raw() || out.NamesText() && !(out.To == format.TSV || out.To == format.Unknown && extension == ".tsv")
	switch {
	case out.NamesText() && out.To == format.Unknown:
		o.LinesCheck = source.LinesWithoutWords
	case out.NamesText():
		o.LinesCheck = source.LinesUnlikeTable
	}
	return o
}

func inherit[T any](own *T, shared T, given bool) {
	if !given {
		*own = shared
	}
}

func namesColumn(null string) bool {
	_, _, found := key.Cut(null, '=')
	return found
}

func (s *settings) defineOutput(flags *pflag.FlagSet) {
	flags.FuncP("output", "o", "write to `FILE`, whole or not at all; it may be an input. "+
		"Its extension can choose the format (.csv .tsv .jsonl .parquet .raw) and compress (.gz .zst)",
		path(func(name string) { s.output.Path = name }))
	formats := sink.Formats()
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.String()
	}
	Choice(flags, "to", "write `FORMAT`: "+either(names)+" (default: that of the input)", "", names,
		func(name string) { s.output.To = formats[slices.Index(names, name)] })
	flags.BoolVar(&s.output.AllowEmpty, "allow-empty", false, "let -o replace a file although an input was an empty pipe")
	s.defineSplit(flags)
	Group(flags, "Output")
}

func (s *settings) defineResources(flags *pflag.FlagSet, takes Shared) {
	s.memory = -1
	flags.FuncP("memory", "S", "keep the whole process within `SIZE`, such as 256M, 2G or 25%; a bare number is KiB "+
		"(default: a quarter of the memory, at most 1G)", size(func(n int64) { s.memory = n }))
	alias(flags, "memory", "buffer-size")
	flags.FuncP("temp-dir", "T", "put temporary files in `DIR`; repeat to use several disks (default: $TMPDIR, else /tmp)",
		path(func(dir string) { s.tempDirs = append(s.tempDirs, dir) }))
	alias(flags, "temp-dir", "temporary-directory")
	flags.Func("temp-limit", "fail before temporary files hold more than `SIZE`", size(func(n int64) { s.tempLimit = max(n, 1) }))
	flags.Func("compress", "compress runs, raw files and Parquet with `CODEC`: snappy, zstd or none "+
		"(default: snappy for files, and for temporary runs what suits the rows and the disk)", func(name string) (err error) {
		s.exactCodec = true
		s.codec, err = rawfile.ParseCodec(name)
		return err
	})
	Choices(flags, "compress", rawfile.Snappy.String(), rawfile.Zstd.String(), rawfile.None.String())
	flags.Func("parallel", "use at most `N` threads (default: the CPUs allowed)", Count(1, func(n int) { s.threads = n }))
	if takes&Spilling != 0 {
		flags.Func("batch-size", "merge at most `N` runs at once (default: what memory allows)", Count(2, func(n int) { s.fanIn = n }))
		flags.Func("keep-runs", "leave each first-pass run in `DIR`, as a raw file", path(func(dir string) { s.keepRuns = dir }))
		flags.Lookup("keep-runs").Hidden = takes&Checkpoints == 0 // a join or a diff takes it only to say why it has no runs to keep
	}
	if takes&Checkpoints != 0 {
		flags.Func("checkpoint", "keep finished runs in `DIR`, so that the same command can go on after a crash",
			path(func(dir string) { s.checkpoint = dir }))
	}
	Group(flags, "Memory and disk")
}

func (s *settings) defineCluster(flags *pflag.FlagSet, takes Shared) {
	flags.Var(&s.input.Shard, "shard", "read only piece `J/N` of the input file, cut between rows")
	flags.Var(&s.input.ByteRange, "byte-range", "read only the bytes `FROM-TO` of the input file, as --cuts lists them")
	flags.Func("cuts", "print the byte ranges of `N` shards of the input, one a line, and stop", Count(1, func(n int) { s.cuts = n }))
	for _, name := range []string{"shard", "byte-range", "cuts"} {
		flags.Lookup(name).Hidden = takes&Sides != 0 // a diff takes them only to point to --part
	}
	if takes&(Parts|Sides) != 0 {
		flags.Var(&s.input.Part, "part", "read only key range `J/N` of sorted raw files")
	}
	if takes&Parts != 0 {
		flags.BoolVar(&s.coverage.AllowRepeat, "allow-repeat", false, "count rows again that stored states or another shard already have")
		flags.BoolVar(&s.coverage.AllowMissing, "allow-missing", false, "combine shards although some are missing")
	}
	Group(flags, "Across machines")
}

func (s *settings) defineReports(flags *pflag.FlagSet) {
	flags.BoolVar(&s.explain, "explain", false, "print the plan and stop")
	Choice(flags, "stats", "print counts and times on stderr at the end; `FORMAT` is text or json", "text",
		[]string{"text", "json"}, func(format string) { s.stats = format })
	flags.Func("trace", "write phases, memory and temp space over time to `FILE`, for Perfetto", path(func(name string) { s.trace = name }))
	s.progress = "auto"
	Choice(flags, "progress", "show progress on stderr; `WHEN` is always, never or auto (default: on a terminal, after a second)",
		"always", []string{"always", "never", "auto"}, func(when string) { s.progress = when })
	Group(flags, "Reports")
}

func (s *settings) defineAbout(flags *pflag.FlagSet) {
	flags.BoolVar(&s.help, "help", false, "print this help")
	flags.BoolVar(&s.version, "version", false, "print the version")
	flags.BoolVar(&s.man, "man", false, "print the manual page, as roff")
	Choice(flags, "completion", "print the completion script for `SHELL`: bash, zsh or fish", "",
		[]string{"bash", "zsh", "fish"}, func(shell string) { s.completion = shell })
	flags.BoolVar(&s.echo, "echo-options", false, "print each option's full name, kind and value, ended by NULs, for a wrapper")
	Group(flags, aboutGroup)
}
