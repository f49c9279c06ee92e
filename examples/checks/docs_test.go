package checks

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	goBlock  = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```$")
	anyBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$|`[^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
	testName = regexp.MustCompile("`((?:Test|Benchmark|Fuzz)[A-Z]\\w*)`")
)

// squeeze drops blank lines and the spacing that gofmt varies.
func squeeze(code string) string {
	var b strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			b.WriteString("\n" + strings.Join(words, " ") + "\n")
		}
	}
	return b.String()
}

// quotes reports whether block is lines of source, with "// ..." for a gap.
func quotes(block, source string) bool {
	for part := range strings.SplitSeq(block, "\n// ...\n") {
		var found bool
		if _, source, found = strings.Cut(source, part); !found {
			return false
		}
	}
	return true
}

func TestGoInTheDocsIsQuotedFromCodeThatCompiles(t *testing.T) {
	var sources []string
	for _, source := range files(t, ".go") {
		sources = append(sources, squeeze(source))
	}
	blocks := 0
	for page, text := range files(t, ".md") {
	next:
		for _, m := range goBlock.FindAllStringSubmatch(text, -1) {
			blocks++
			for _, source := range sources {
				if quotes(squeeze(m[1]), source) {
					continue next
				}
			}
			t.Errorf("%s has code that is in no Go file:\n%s", page, m[1])
		}
	}
	if blocks == 0 {
		t.Error("found no Go blocks")
	}
}

func TestDocsNameTestsThatExist(t *testing.T) {
	var tests strings.Builder
	for _, source := range files(t, "_test.go") {
		tests.WriteString(source)
	}
	for page, text := range files(t, ".md") {
		for _, m := range testName.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(tests.String(), "\nfunc "+m[1]+"(") {
				t.Errorf("%s names %s, which does not exist", page, m[1])
			}
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		for _, m := range link.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := page, m[2]
			if m[1] != "" {
				target = path.Join(path.Dir(page), m[1])
			}
			if _, err := os.Stat(path.Join(root, target)); err != nil || anchor != "" && !hasHeading(pages[target], anchor) {
				t.Errorf("%s has a broken link: %s", page, m[0])
			}
		}
	}
}

func hasHeading(page, anchor string) bool {
	for _, m := range heading.FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
