package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// pages returns the text of each page of the manual by its path.
func pages(t *testing.T) map[string]string {
	names, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, name := range append(names, "README.md", "CHANGELOG.md", "bench/README.md", "bench/results.md") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = string(text)
	}
	return texts
}

// A fencedBlock opens with "```LANGUAGE", or with "```LANGUAGE run-by=FUNCTION" if a test other than TestDocs runs it.
type fencedBlock struct {
	language, runBy, text string
	line                  int
}

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)(?: run-by=(\\w+))?[^\n]*\n(.*?)^ *```")

func fencedBlocks(page string) (list []fencedBlock) {
	for _, at := range fence.FindAllStringIndex(page, -1) {
		parts := fence.FindStringSubmatch(page[at[0]:at[1]])
		list = append(list, fencedBlock{parts[1], parts[2], parts[3], 1 + strings.Count(page[:at[0]], "\n")})
	}
	return list
}

// blocksRunBy returns the blocks of a page that name the calling test. There is at least one.
func blocksRunBy(t *testing.T, page string) (texts []string) {
	for _, block := range fencedBlocks(pages(t)[filepath.FromSlash(page)]) {
		if block.runBy == t.Name() {
			texts = append(texts, block.text)
		}
	}
	if len(texts) == 0 {
		t.Fatalf("%s has no block with run-by=%s", page, t.Name())
	}
	return texts
}

func TestDocsHaveNoExampleThatIsNotRun(t *testing.T) {
	sources := testSources(t)
	for name, page := range pages(t) {
		for _, block := range fencedBlocks(page) {
			if err := checkIsRun(block, name, sources); err != nil {
				t.Errorf("%s:%d: %v", name, block.line, err)
			}
		}
	}
}

var commandLine = regexp.MustCompile(`(?m)^ *(\$|go|xsort|xagg|xjoin|xdiff|rawcat) .*`)

func checkIsRun(block fencedBlock, page string, sources []string) error {
	switch {
	case block.language == "console":
		return nil
	case block.runBy != "":
		return checkRunner(block, page, sources)
	case block.language != "text" && block.language != "":
		return errors.New("no test runs this block: make it a console block, or name its test with run-by=")
	}
	for _, line := range commandLine.FindAllString(block.text, -1) {
		if isSynopsis := strings.Contains(line, "]..."); !isSynopsis {
			return fmt.Errorf("no test runs %q, and it is not a synopsis", line)
		}
	}
	return nil
}

// checkRunner checks that the function which a block names exists, and that its file reads the page or has the block's lines.
func checkRunner(block fencedBlock, page string, sources []string) error {
	definition := regexp.MustCompile(`(?m)^\s*(func |def )?` + block.runBy + `\(.*[{(:]`)
	err := fmt.Errorf("no test is named %s", block.runBy)
	for _, source := range sources {
		if !definition.MatchString(source) {
			continue
		}
		if strings.Contains(source, filepath.Base(page)+`"`) || hasLines(source, block.text) {
			return nil
		}
		err = fmt.Errorf("%s neither reads this page nor has the lines of this block", block.runBy)
	}
	return err
}

var lineComment = regexp.MustCompile(`(^|\s)(//|#) .*`)

// hasLines reports whether source has the lines of excerpt in order. The excerpt may leave out lines and words, and add comments.
func hasLines(source, excerpt string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(lineComment.ReplaceAllString(excerpt, "")) {
		words := strings.Fields(regexp.QuoteMeta(line))
		pattern.WriteString(strings.Join(words, ".*") + "(?s:.*)")
	}
	return regexp.MustCompile(pattern.String()).MatchString(source)
}

// testSources returns the text of the files that can run a block: tests in Go and Python, and shell scripts.
func testSources(t *testing.T) (texts []string) {
	isTest := regexp.MustCompile(`_test\.go$|\.py$|\.sh$|^\.ci/run$`)
	err := fs.WalkDir(os.DirFS("."), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !isTest.MatchString(path) {
			return err
		}
		text, err := os.ReadFile(path)
		texts = append(texts, string(text))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

func TestDocsLinkToWhatExists(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:\s]*)(?:#([^)]*))?\)`)
	for name, page := range pages(t) {
		for _, parts := range link.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
			target, anchor := name, parts[2]
			if parts[1] != "" {
				target = filepath.Join(filepath.Dir(name), parts[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", name, target, anchor)
			}
		}
	}
}

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(t *testing.T, path string) (names []string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	heading, punctuation := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\pL\pN _-]`)
	for _, parts := range heading.FindAllStringSubmatch(fence.ReplaceAllString(string(page), ""), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(parts[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
