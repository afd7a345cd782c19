package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

func allOptions(flags *pflag.FlagSet) (options []option) {
	for _, s := range sections(flags) {
		options = append(options, s.options...)
	}
	return options
}

func (c Command) completion(flags *pflag.FlagSet, shell string) string {
	options := allOptions(flags)
	switch shell {
	case "bash":
		return bashCompletion(c.Name, options)
	case "zsh":
		return zshCompletion(c.Name, options)
	}
	return fishCompletion(c.Name, options)
}

// spellings returns the option's names as they are typed.
func (o option) spellings() []string {
	if o.short != "" {
		return []string{"-" + o.short, "--" + o.long}
	}
	return []string{"--" + o.long}
}

// gist returns the first clause of the usage, which is all that a menu has room for.
func (o option) gist() string {
	text := o.usage
	for _, end := range []string{"; ", " (", ". "} {
		text, _, _ = strings.Cut(text, end)
	}
	return text
}

// Bash splits --to=csv into three words, and "=" is the current word until something follows it. It splits
// at colons too, so a value with columns is put together again, and only its last word is replaced.
const bashScript = `_%[1]s_columns() {
    local line head=${2%%"${2##*[:=]}"}
    compopt +o default -o nospace 2>/dev/null
    while IFS= read -r line; do
        line=${line#"$head"}
        [[ $line == *[!A-Za-z0-9_,.=-]* ]] && printf -v line %%q "$line"
        COMPREPLY+=("$line")
    done < <(%[1]s ` + completeRequest + ` "$1" "$2" "${COMP_WORDS[@]:1}" 2>/dev/null)
}
_%[1]s() {
    local i=$COMP_CWORD value=${COMP_WORDS[COMP_CWORD]}
    while ((i > 1)) && [[ ${COMP_WORDS[i]} == [:=] || ${COMP_WORDS[i-1]} == [:=] ]]; do
        ((i--))
        value=${COMP_WORDS[i]}$value
    done
    local owner=${COMP_WORDS[i-1]}
    [[ $value == --*=* ]] && owner=${value%%%%=*} value=${value#*=}
    COMPREPLY=()
    case $owner in
%[4]s    esac
    local cur=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD-1]} joined=
    if [[ $cur == = ]]; then
        cur= joined==
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD-2]} joined==
    fi
    case $option$joined in
%[2]s    esac
    if [[ $cur == -* ]]; then
        COMPREPLY=($(compgen -W '%[3]s' -- "$cur"))
    fi
}
complete -o default -F _%[1]s %[1]s
`

func bashCompletion(command string, options []option) string {
	const noFiles = "compopt +o default 2>/dev/null"
	var cases, columnCases strings.Builder
	var names []string
	for _, o := range options {
		names = append(names, o.spellings()...)
		if o.value == "" {
			continue
		}
		if o.namesColumns() {
			fmt.Fprintf(&columnCases, "        %s) _%s_columns %s \"$value\"; return ;;\n", strings.Join(o.spellings(), "|"), command, o.long)
			continue
		}
		patterns := []string{"--" + o.long + "="}
		if !o.optional {
			patterns = append(patterns, o.spellings()...)
		}
		action := noFiles
		switch {
		case len(o.choices) > 0:
			action += fmt.Sprintf(`; COMPREPLY=($(compgen -W '%s' -- "$cur"))`, strings.Join(o.choices, " "))
		case o.value == "DIR":
			action = "compopt +o default -o dirnames 2>/dev/null"
		case o.value == "FILE":
			action = ":"
		}
		fmt.Fprintf(&cases, "        %s) %s; return ;;\n", strings.Join(patterns, "|"), action)
	}
	return fmt.Sprintf(bashScript, command, cases.String(), strings.Join(names, " "), columnCases.String())
}

// The script works both as a file on $fpath and when it is sourced.
const zshScript = `#compdef %[1]s

_%[1]s_columns() {
    compadd -S '' -- ${(f)"$(%[1]s ` + completeRequest + ` $1 "$PREFIX" "${(@Q)words[2,-1]}" 2>/dev/null)"}
}

_%[1]s() {
    _arguments -s -S \
%[2]s        '*:file:_files'
}

if [[ $funcstack[1] == _%[1]s ]]; then
    _%[1]s "$@"
else
    compdef _%[1]s %[1]s
fi
`

func zshCompletion(command string, options []option) string {
	protect := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`, "'", `'\''`).Replace
	var specs strings.Builder
	for _, o := range options {
		action := " "
		switch {
		case o.namesColumns():
			action = fmt.Sprintf("{_%s_columns %s}", command, o.long)
		case len(o.choices) > 0:
			action = "(" + strings.Join(o.choices, " ") + ")"
		case o.value == "DIR":
			action = "_files -/"
		case o.value == "FILE":
			action = "_files"
		}
		for _, name := range o.spellings() {
			long, joint, value := strings.HasPrefix(name, "--"), "", ":"+protect(o.value)+":"+action
			switch {
			case o.value == "" || o.optional && !long:
				value = ""
			case o.optional:
				joint, value = "=-", ":"+value
			case long:
				joint = "="
			default:
				joint = "+"
			}
			fmt.Fprintf(&specs, "        '*%s%s[%s]%s' \\\n", name, joint, protect(o.gist()), value)
		}
	}
	return fmt.Sprintf(zshScript, command, specs.String())
}

func fishCompletion(command string, options []option) string {
	protect := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	var b strings.Builder
	for _, o := range options {
		fmt.Fprintf(&b, "complete -c %s -l %s", command, o.long)
		if o.short != "" {
			b.WriteString(" -s " + o.short)
		}
		if o.value != "" && !o.optional {
			b.WriteString(" -r")
		}
		switch {
		case o.namesColumns():
			fmt.Fprintf(&b, ` -f -a '(%s %s %s (commandline -ct | string replace -r -- "^--[^=]*=" "" | string collect -a) (commandline -op) 2>/dev/null)'`,
				command, completeRequest, o.long)
		case len(o.choices) > 0:
			fmt.Fprintf(&b, " -f -a '%s'", strings.Join(o.choices, " "))
		case o.value == "DIR":
			b.WriteString(" -f -a '(__fish_complete_directories)'")
		case o.value != "FILE" && o.value != "":
			b.WriteString(" -f")
		}
		fmt.Fprintf(&b, " -d '%s'\n", protect(o.gist()))
	}
	return b.String()
}
