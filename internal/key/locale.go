package key

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

// Package collate falls back to the root order, in silence, for any language or keyword that it has no
// table for. This file admits only those that it serves rightly.

// ParseLocale returns the canonical form of a language tag. It also takes a POSIX name such as
// de_DE.UTF-8 or sr_RS@latin. For C and POSIX, which order bytes, it returns "".
// With an [ErrUnsupported] it returns the tag too.
func ParseLocale(name string) (string, error) {
	short, modifier, _ := strings.Cut(name, "@")
	short, _, _ = strings.Cut(short, ".")
	if short == "C" || short == "POSIX" {
		return "", nil
	}
	tag, err := language.Parse(short)
	script, known := posixModifiers[modifier]
	if err != nil || !known {
		return "", fmt.Errorf("%.40q is not a known locale; give a language tag such as de, sv, zh-Hant or de-u-co-phonebk", name)
	}
	if script != "" {
		tag, _ = language.Compose(tag, language.MustParseScript(script)) // both are valid
	}
	_, err = tailoringOf(tag.String())
	return tag.String(), err
}

// posixModifiers gives the script that each stands for, if any.
var posixModifiers = map[string]string{"": "", "euro": "", "valencia": "", "latin": "Latn", "cyrillic": "Cyrl"}

// A tailoring is how the text of a locale is collated.
type tailoring struct {
	table   language.Tag // for package collate
	numeric bool         // runs of digits go by value
	exact   bool         // only the same bytes are equal
	turkic  bool         // I is the capital of ı, and İ that of i
	revised bool         // version 1 of the keys ordered it otherwise
}

// borrowedTables names, for a language whose own table is missing or cannot be selected, one with the same alphabet.
var borrowedTables = map[string]string{
	"no": "nn", "nb": "nn",
	"sr": "hr", "bs": "hr", "sh": "hr", "cnr": "hr", // their Cyrillic is in the root order
	"gl": "es", "eu": "es",
	"yue": "zh-Hant",
}

// rootLanguages have no table, since their alphabets are in the root order.
var rootLanguages = strings.Fields("und am ceb co ga gd gsw ia id it jv ka la lb lo mg mn ms nds ne nl oc pt rm rw sa sn st su sw xh zu")

// otherScripts are the languages whose table also serves a script that is not their usual one.
var otherScripts = strings.Fields("sr-Latn sr-Cyrl bs-Cyrl sh-Cyrl cnr-Cyrl zh-Hant zh-Hans yue-Hans")

// tailoringOf returns the nearest tailoring even with an error.
func tailoringOf(locale string) (t tailoring, err error) {
	tag := language.Make(locale)
	macro, _ := language.Macro.Canonicalize(tag) // zh for cmn, which is Mandarin; an error leaves the tag as it is
	base, script, region := macro.Raw()
	name := base.String()
	t = tailoring{table: tag, turkic: name == "tr" || name == "az"}
	hasTable := slices.ContainsFunc(collate.Supported(), func(supported language.Tag) bool { return supported.String() == name })
	usualScript, _ := language.Make(name).Script()
	switch {
	case !hasTable && borrowedTables[name] == "" && !slices.Contains(rootLanguages, name),
		script != (language.Script{}) && script != usualScript && name != "und" && !slices.Contains(otherScripts, name+"-"+script.String()):
		return t, unsupported("there is no table for the alphabet of %.40q; name a language with the same alphabet, or und for Unicode's default order", locale)
	case name == "yue" && script.String() == "Hans":
		t.table, t.revised = language.Chinese, true
	case borrowedTables[name] != "":
		t.table, t.revised = language.Make(borrowedTables[name]), true
	case name == "fr" && region.String() == "CA" && tag.TypeForKey("kb") == "":
		t.set("kb", "true") // accents count from the end of a word
		t.revised = true
	}
	for _, keyword := range keywordsOf(tag) {
		if !t.apply(name, keyword[0], keyword[1]) {
			return t, unsupported("the keyword %s-%s of %.40q is not supported; leave it out", keyword[0], keyword[1], locale)
		}
	}
	return t, nil
}

// keywordsOf returns the keys and values of a tag's -u- extension. A key with no value is true.
func keywordsOf(tag language.Tag) (keywords [][2]string) {
	extension, found := tag.Extension('u')
	if !found {
		return nil
	}
	for _, token := range extension.Tokens()[1:] {
		if last := len(keywords) - 1; len(token) == 2 || last < 0 {
			keywords = append(keywords, [2]string{token, ""})
		} else {
			keywords[last][1] = strings.TrimPrefix(keywords[last][1]+"-"+token, "-")
		}
	}
	for i := range keywords {
		if keywords[i][1] == "" {
			keywords[i][1] = "true"
		}
	}
	return keywords
}

func (t *tailoring) set(key, value string) {
	t.table, _ = t.table.SetTypeForKey(key, value) // the keys and values are valid
}

// apply reports whether it can honour a keyword of Unicode's locale identifiers (UTS 35).
func (t *tailoring) apply(languageName, key, value string) bool {
	switch keyword := key + "-" + value; keyword {
	case "kn-true": // the library's own puts 0b after 1
		t.numeric, t.revised = true, true
		t.set(key, "")
	case "ks-identic": // the library leaves that level out of its keys
		t.exact, t.revised = true, true
	case "kb-true":
		t.revised = t.revised || t.table.TypeForKey(key) != value
		t.set(key, value)
	case "ks-level1", "ks-level2", "ks-level3", "ks-level4", "ka-shifted":
		t.set(key, value)
	case "ka-noignore", "kb-false", "kc-false", "kf-false", "kf-lower", "kn-false", "kk-true", "kk-false", "kv-punct": // so it is anyway
	case "co-standard", "co-trad", "co-reformed", "co-phonebk", "co-phonetic", "co-pinyin", "co-stroke":
		return t.chooseCollation(languageName, value)
	case "va-posix":
		return languageName == "en"
	default:
		return slices.Contains(strings.Fields("ca cf cu dx em fw hc lb lw ms mu nu rg sd ss tz"), key) // about other things than order
	}
	return true
}

func (t *tailoring) chooseCollation(languageName, collation string) bool {
	switch languageName + " " + collation {
	case "de phonebk", "ln phonetic", "zh pinyin", "zh stroke":
	case "sv reformed", "fi phonebk": // older names of the default
	case "sv standard", "fi standard": // in the library's tables that is the traditional order, with v and w as one letter
		t.set("co", "")
		t.revised = true
	case "sv trad", "fi trad":
		t.set("co", "standard")
		t.revised = true
	default:
		return collation == "standard"
	}
	return true
}

// collationVersion identifies the keys of a locale, with or without case folding.
func collationVersion(locale string, folds bool) string {
	version := "cldr-" + collate.CLDRVersion + " uca-" + collate.UnicodeVersion
	if t, _ := tailoringOf(locale); t.revised || t.turkic && folds {
		version += " tailoring-2"
	}
	return version
}
