package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const (
	aboutGroup  = "Help"
	lookupGroup = "Lookup input"
	sidesGroup  = "One input"
	exitAbout   = "0 if the output is complete and correct, 1 if the input is out of order (or, under xdiff --exit-code, differs), 2 for any other error."
)

// groupAbout stands in for the descriptions of a group that repeats the input options.
var groupAbout = map[string]string{
	lookupGroup: "These mean the same as the input options, for LOOKUP alone. Without them the input options apply to both, " +
		"except those that name a column or a file.",
	sidesGroup: "These mean the same as the input options, for the first or the second input alone. The input options apply to both, " +
		"except that --reject is for the second.",
}

// An option is a flag as the help, the manual page and the completions show it.
type option struct {
	short, long string
	aliases     []string
	value       string // the name of its value; empty if it takes none
	optional    bool   // the value may be left out, and must otherwise follow "="
	choices     []string
	usage       string
}

type section struct {
	title   string
	options []option
}

func sections(flags *pflag.FlagSet) []section {
	aliases := map[string][]string{}
	flags.VisitAll(func(f *pflag.Flag) {
		if original := note(f, aliasNote); original != "" {
			aliases[original] = append(aliases[original], f.Name)
		}
	})
	var all []section
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		o := option{short: f.Shorthand, long: f.Name, aliases: aliases[f.Name], choices: f.Annotations[choicesNote]}
		value, usage := pflag.UnquoteUsage(f)
		o.usage = usage
		if takesValue(f) {
			o.value, o.optional = strings.ToUpper(value), f.NoOptDefVal != ""
		}
		title := note(f, groupNote)
		i := slices.IndexFunc(all, func(s section) bool { return s.title == title })
		if i < 0 {
			i, all = len(all), append(all, section{title: title})
		}
		all[i].options = append(all[i].options, o)
	})
	return append(all[1:], all[0]) // the options about help are defined first and shown last
}

// valueSuffix returns what follows the option's long name.
func (o option) valueSuffix() string {
	switch {
	case o.optional:
		return "[=" + o.value + "]"
	case o.value != "":
		return " " + o.value
	}
	return ""
}

func (o option) description() string {
	text := o.usage
	for _, alias := range o.aliases {
		text += "; also --" + alias
	}
	return text
}

func (c Command) help(flags *pflag.FlagSet) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n\nExamples:\n", c.Name, c.Summary)
	for _, example := range c.Examples {
		fmt.Fprintf(&b, "  # %s\n  %s\n", example.Does, example.Line)
	}
	b.WriteString("\nUsage:\n")
	for form := range strings.SplitSeq(c.Usage, "\n") {
		fmt.Fprintf(&b, "  %s %s\n", c.Name, form)
	}
	for _, paragraph := range paragraphs(c.About) {
		b.WriteByte('\n')
		if isLiteral(paragraph) {
			b.WriteString(paragraph + "\n")
		} else {
			wrap(&b, "", 0, paragraph)
		}
	}
	for _, s := range sections(flags) {
		fmt.Fprintf(&b, "\n%s:\n", s.title)
		if about := groupAbout[s.title]; about != "" {
			wrap(&b, "", 2, about)
			wrap(&b, "", 6, strings.Join(s.names(), " "))
			continue
		}
		for _, o := range s.options {
			label := "      --"
			if o.short != "" {
				label = "  -" + o.short + ", --"
			}
			const usageColumn = 30
			wrap(&b, label+o.long+o.valueSuffix(), usageColumn, o.description())
		}
	}
	b.WriteByte('\n')
	wrap(&b, "", 0, "Exit status: "+exitAbout)
	b.WriteByte('\n')
	wrap(&b, "", 0, c.manualPlace())
	return b.String()
}

func (s section) names() []string {
	names := make([]string, len(s.options))
	for i, o := range s.options {
		names[i] = "--" + o.long
	}
	return names
}

func paragraphs(text string) []string {
	if text = strings.Trim(text, "\n"); text == "" {
		return nil
	}
	return strings.Split(text, "\n\n")
}

// isLiteral reports whether a paragraph has indented lines, and so must keep its layout.
func isLiteral(paragraph string) bool { return strings.Contains("\n"+paragraph, "\n ") }

// wrap writes the label, and the text beside or below it, from the given column to the right margin.
func wrap(b *strings.Builder, label string, indent int, text string) {
	const margin = 80
	line := label
	if label != "" && len(label)+2 > indent {
		b.WriteString(label + "\n")
		line = ""
	}
	for _, word := range strings.Fields(text) {
		if len(line) > indent && len(line)+1+len(word) > margin {
			b.WriteString(line + "\n")
			line = ""
		}
		if len(line) > indent {
			line += " "
		}
		line += strings.Repeat(" ", max(indent-len(line), 0)) + word
	}
	b.WriteString(line + "\n")
}

func (c Command) manual(flags *pflag.FlagSet) string {
	var b strings.Builder
	fmt.Fprintf(&b, ".TH %s 1 \"\" \"xsort %s\" \"User Commands\"\n.nh\n.ad l\n", strings.ToUpper(c.Name), roff(currentVersion()))
	fmt.Fprintf(&b, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n", c.Name, roff(c.Summary))
	for form := range strings.SplitSeq(c.Usage, "\n") {
		fmt.Fprintf(&b, ".B %s\n%s\n.br\n", c.Name, roff(form))
	}
	b.WriteString(".SH DESCRIPTION\n")
	for _, paragraph := range paragraphs(c.About) {
		if isLiteral(paragraph) {
			fmt.Fprintf(&b, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
		} else {
			fmt.Fprintf(&b, ".PP\n%s\n", roff(paragraph))
		}
	}
	b.WriteString(".SH EXAMPLES\n")
	for _, example := range c.Examples {
		fmt.Fprintf(&b, ".TP\n%s\n.EX\n%s\n.EE\n", roff(example.Does), roff(example.Line))
	}
	b.WriteString(".SH OPTIONS\n")
	for _, s := range sections(flags) {
		fmt.Fprintf(&b, ".SS %s\n", roff(s.title))
		if about := groupAbout[s.title]; about != "" {
			fmt.Fprintf(&b, "%s\n.IP\n%s\n", roff(about), roff(strings.Join(s.names(), ", ")))
			continue
		}
		for _, o := range s.options {
			b.WriteString(".TP\n")
			if o.short != "" {
				fmt.Fprintf(&b, `\fB\-%s\fR, `, o.short)
			}
			fmt.Fprintf(&b, "\\fB%s\\fI%s\\fR\n%s\n", roff("--"+o.long), roff(o.valueSuffix()), roff(o.description()))
		}
	}
	others := slices.DeleteFunc([]string{"xsort", "xagg", "xjoin", "xdiff", "rawcat", "sort"}, func(name string) bool { return name == c.Name })
	fmt.Fprintf(&b, ".SH EXIT STATUS\n%s\n.SH SEE ALSO\n.BR %s (1)\n", roff(exitAbout), strings.Join(others, " (1),\n.BR "))
	fmt.Fprintf(&b, ".PP\n%s\n", roff(c.manualPlace()))
	return b.String()
}

func (c Command) manualPlace() string {
	return "The full manual is docs/" + c.Name + ".md and the pages beside it. It is in the source, and installed under " +
		"/usr/share/doc/xsort by the Debian package, or under share/doc/xsort by an archive."
}

// roff protects text from being read as requests, and keeps its quotes and hyphens fit to paste into a shell.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "^", `\(ha`, "~", `\(ti`, "\n.", "\n\\&.").Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}
