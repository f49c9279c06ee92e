package dotenv

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const byteOrderMark = "\uFEFF"

func newTestReader() *Reader {
	env := map[string]string{"SET": "s", "EMPTY": "", "RAW": "${SET}$$", "PW": "hunter2"}
	return NewReader(func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	})
}

func parse(text string) (map[string]Var, []Error) { return newTestReader().Read("f", text) }

func values(vars map[string]Var) map[string]string {
	m := map[string]string{}
	for name, v := range vars {
		m[name] = v.Value
	}
	return m
}

func located(e Error) string { return e.At + ": " + e.Reason }

var goodDotenvs = []struct {
	name, text string
	want       map[string]string
}{
	{"empty file", "", map[string]string{}},
	{"comments and blank lines", "# A=1\n\n \t\n  # configura\xe7\xe3o, in Latin-1\n", map[string]string{}},
	{"no final line end", "A=1\nB=2", map[string]string{"A": "1", "B": "2"}},
	{"spaces", "  A = a b \t\n", map[string]string{"A": "a b"}},
	{"no-break spaces", "A\u00a0=\u00a0a\u00a0# pasted from a page\n", map[string]string{"A": "a"}},
	{"export", "export A=1\nexport\tB='2'\nexport=3\nexportC=4\n", map[string]string{"A": "1", "B": "2", "export": "3", "exportC": "4"}},
	{"names", "a.b-c=1\nENDEREÇO_2=ç\n", map[string]string{"a.b-c": "1", "ENDEREÇO_2": "ç"}},
	{"dollars, comments and escapes", "A='pa$$Word1'\nB=v # c # d\nC=\"a\\tb\"\n", map[string]string{"A": "pa$$Word1", "B": "v", "C": "a\tb"}},
	{"hash signs", "A=#fff\nB=a#b\nC= # c\nD=a\t#c\n", map[string]string{"A": "#fff", "B": "a#b", "C": "", "D": "a"}},
	{"special characters without quotes", "A=a=b==\nB=it's \"so\"\nC=a\\nb\n", map[string]string{"A": "a=b==", "B": `it's "so"`, "C": `a\nb`}},
	{"comment after quotes", `A= " a # b " # c "d"`, map[string]string{"A": " a # b "}},
	{"comment right after quotes", "A=\"b\"# note\nB='c'#it's\nC=\"1\n2\"#\n", map[string]string{"A": "b", "B": "c", "C": "1\n2"}},
	{"escapes", `A="\n\t\"\\n"`, map[string]string{"A": "\n\t\"\\n"}},
	{"Windows path", `A="C:\\Users\\"`, map[string]string{"A": `C:\Users\`}},
	{"single quotes", `A='\n "b" \''`, map[string]string{"A": `\n "b" '`}},
	{"empty values", "A=\"\"\nB=''\nC=\n", map[string]string{"A": "", "B": "", "C": ""}},
	{"several lines", "A=\"1\n\n# 2\nX=3\"\nB='1\n2'\nC=3\n", map[string]string{"A": "1\n\n# 2\nX=3", "B": "1\n2", "C": "3"}},
	{"the last line wins", "A=1\nA=2\nB=1\nB=\n", map[string]string{"A": "2", "B": ""}},
}

var badDotenvs = []struct{ name, text, want string }{
	{"open double quote", "A=1\nB=\"hunter2\nC=3\n", "f:2: the quote is never closed"},
	{"open single quote", "B='hunter2", "f:1: the quote is never closed"},
	{"escaped closing quote", `B="hunter2\"`, "f:1: the quote is never closed"},
	{"backslash at the end", `B="hunter2\`, "f:1: the quote is never closed"},
	{"closed by a later line", "B=\"hunter2\n\nC=\"x\"\n", "f:1: the quote is never closed, or text follows its end on line 3"},
	{"closed by a later color", "B=\"hunter2\nC=\"#fff\"\n", "f:1: the quote is never closed, or text follows its end on line 2"},
	{"text after a quote", `B="hunter2"x`, "f:1: text follows the closing quote"},
	{"hash sign after an inner quote", `B="pa"#hunter2"`, "f:1: text follows the closing quote"},
	{"stray line", "A='1\n2'\n\nhunter2!\n", `f:4: expected NAME=value, but the line has no "="`},
	{"no name", "=hunter2\n", `f:1: expected a name before "="`},
	{"a URL alone", "db://u:hunter2@h?ssl=on\n", `f:1: expected a name before "="`},
	{"set command", "set hunter2=1\n", `f:1: expected a name before "="`},
	{"typographic quotes", "B=“hunter2”\n", "f:1: the value starts with a typographic quote"},
	{"Latin-1 value", "B=hunter2\xe7\n", "f:1: the line is not valid UTF-8"},
	{"Latin-1 in quotes", "B='hunter2\xe7'\n", "f:1: the line is not valid UTF-8"},
	{"Latin-1 name", "hunter2\xe7=1\n", "f:1: the line is not valid UTF-8"},
	{"UTF-16LE", "\xff\xfeB\x00=\x001\x00", "f: the file has NUL bytes, so it is UTF-16 or binary"},
	{"UTF-16BE", "\x00B\x00=\x001", "f: the file has NUL bytes, so it is UTF-16 or binary"},
}

// asSaved returns text as different editors would save it.
func asSaved(text string) []string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return []string{text, crlf, byteOrderMark + crlf, strings.ReplaceAll(text, "\n", "\r"), text + "\n\n"}
}

func TestDotenvGivesTheSameHoweverItIsSaved(t *testing.T) {
	for _, tt := range goodDotenvs {
		t.Run(tt.name, func(t *testing.T) {
			for _, text := range asSaved(tt.text) {
				got, problems := parse(text)
				if diff := cmp.Diff(tt.want, values(got)); diff != "" || problems != nil {
					t.Errorf("Read(%q) has problems %v (-want +got):\n%s", text, problems, diff)
				}
			}
		})
	}
}

func TestDotenvErrorsGiveLineAndCauseButNoContent(t *testing.T) {
	for _, tt := range badDotenvs {
		t.Run(tt.name, func(t *testing.T) {
			for _, text := range asSaved(tt.text) {
				_, got := parse(text)
				if len(got) != 1 || located(got[0]) != tt.want || strings.Contains(got[0].Hint, "hunter2") {
					t.Errorf("Read(%q) has problems %v, want %q", text, got, tt.want)
				}
			}
		})
	}
}

func TestDotenvGivesUpOnAFileOfErrors(t *testing.T) {
	_, got := parse(strings.Repeat("some prose\n", 1000))
	if want := "f:11: too many errors, so the rest was not read"; len(got) != 11 || located(got[10]) != want {
		t.Errorf("problems = %v, want 11, the last %q", got, want)
	}
}

func FuzzDotenv(f *testing.F) {
	for _, tt := range goodDotenvs {
		f.Add(tt.text)
	}
	for _, tt := range badDotenvs {
		f.Add(tt.text)
	}
	for _, tt := range goodExpansions {
		f.Add(tt.text)
	}
	for _, tt := range badExpansions {
		f.Add(tt.text[:min(len(tt.text), 200)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		clean := strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\r", "")
		want, wantProblems := parse(clean)
		if !strings.HasPrefix(clean, byteOrderMark) {
			for _, saved := range asSaved(clean) {
				got, problems := parse(saved)
				if !cmp.Equal(values(want), values(got)) || len(problems) != len(wantProblems) {
					t.Errorf("%q gives %q, %v; but %q gives %q, %v", clean, values(want), wantProblems, saved, values(got), problems)
				}
			}
		}

		parsed, problems := parse(text)
		if strings.Contains(fmt.Sprint(problems), "hunter2") {
			t.Errorf("%q gives errors with a value in them: %v", text, problems)
		}
		for name, value := range values(parsed) {
			if name == "" || !OnlyNameChars(withoutBrackets.Replace(name)) || !utf8.ValidString(value) {
				t.Errorf("%q gives %q=%q", text, name, value)
			}
		}

		if quoted := Quote(text); utf8.ValidString(text) {
			got, problems := parse("A=" + quoted + "\nB=1")
			if problems != nil || got["A"].Value != text || got["A"].Doubt != nil || got["B"].At != "f:2" {
				t.Errorf("%q is written as %s, which reads back as %q, %v", text, quoted, values(got), problems)
			}
		}
	})
}
