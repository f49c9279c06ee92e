package configbench

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/sirupsen/logrus"

	"github.com/prumo/prumo/config"
)

var composeEnv = vars{"SET": "s", "EMPTY": "", "RAW": "${SET} $$"}

// What a library makes of the variable A, when that is not a value.
const (
	refused  = "<error>"
	notThere = "<unset>"
)

// A reading is what both libraries make of A in the same .env files.
type reading struct {
	compose, config   string
	composeWarned     bool // Compose replaced an unset name with nothing
	configSaysUnset   bool
	configSaysDollars bool
}

// newReader returns a function that reads up to two files with both libraries.
func newReader(t *testing.T) func(files ...string) reading {
	var log strings.Builder
	logrus.SetOutput(&log)
	t.Cleanup(func() { logrus.SetOutput(io.Discard) })
	dir := t.TempDir()

	return func(files ...string) reading {
		opts := []config.Option{config.WithEnv(composeEnv)}
		var paths []string
		for i, text := range files {
			path := filepath.Join(dir, fmt.Sprint(i))
			defer os.Remove(path) // faster than overwriting it next time
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			paths, opts = append(paths, path), append(opts, config.WithRequiredDotenv(path))
		}

		r := reading{compose: notThere, config: notThere}
		log.Reset()
		if values, err := dotenv.GetEnvFromFile(composeEnv, paths); err != nil {
			r.compose = refused
		} else if value, ok := values["A"]; ok {
			r.compose = value
		}
		r.composeWarned = log.Len() > 0

		if cfg, err := config.Load[struct {
			A *string `env:"A,allowEmpty"`
		}](opts...); err != nil {
			r.config, r.configSaysUnset = refused, strings.Contains(err.Error(), "a name that is not set")
			r.configSaysDollars = strings.Contains(err.Error(), "holds $$")
		} else if cfg.A != nil {
			r.config = *cfg.A
		}
		return r
	}
}

// agrees allows for the rows "Unset name" and "Two dollars".
func (r reading) agrees() bool {
	return r.compose == r.config || r.composeWarned && r.configSaysUnset || r.configSaysDollars
}

// A generator writes .env files in the syntax that Compose documents.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) text(depth int, literals []string) (text string) {
	for range g.IntN(4) {
		name := g.pick("A", "B", "C", "SET", "SET", "SET", "EMPTY", "EMPTY", "RAW", "NO")
		switch n := g.IntN(10); {
		case n < 1:
			text += "$" + name + g.pick("/", ".", "-")
		case n < 2:
			text += "${" + name + "}"
		case n < 5 && depth < 3:
			text += "${" + name + g.pick(":-", ":-", ":-", "-", "-", ":+", "+", ":?", "?") + g.text(depth+1, literals) + "}"
		default:
			text += g.pick(literals...)
		}
	}
	return text
}

func (g generator) line() string {
	literals := []string{"x", "a b", "ç", "1", ":", "=", "-", "x#y", "$$", "$1", "{ab}"}
	var value string
	switch g.IntN(3) {
	case 0:
		value = "v" + g.text(0, append(literals, `\n`, `\`, "'", `"`))
	case 1:
		value = `"` + g.text(0, append(literals, `\r`, `\t`, `\a`, `\\`, `\"`, `\$`, `\d`, `\0101`, "'", " #")) + g.pick("", `\n`, "\nx") + `"`
	case 2:
		value = "'" + g.text(0, append(literals, `\n`, `\\`, `\'`, `"`, " #", "\n")) + "'"
	}
	name := g.pick("", "", "export ", "  ") + g.pick("A", "A", "B", "C", "SET")
	assignment := name + g.pick("=", "=", " = ", ": ") + value + g.pick("", "", " ", " # it's $NO")
	return g.pick(assignment, assignment, assignment, assignment, name, name+"=", "# ${", "") + g.pick("\n", "\n", "\r\n")
}

func TestGeneratedFilesExpandAsInCompose(t *testing.T) {
	read, g := newReader(t), generator{rand.New(rand.NewPCG(5, 6))}
	const runs = 2000
	values, unset := 0, 0
	for range runs {
		files, lines := make([]string, 1+g.IntN(2)), 0
		for i := range files {
			files[i] = g.pick("", "", "\uFEFF")
			for range 1 + g.IntN(4) {
				files[i], lines = files[i]+g.line(), lines+1
			}
		}
		r := read(files...)
		if missedUnset := lines == 1 && r.composeWarned && r.compose != notThere && r.config != refused; missedUnset || !r.agrees() {
			t.Fatalf("%q gives %+v", files, r)
		}
		if r.configSaysUnset {
			unset++
		} else if r.config != refused && r.config != notThere {
			values++
		}
	}
	if values < runs/3 || unset < runs/100 {
		t.Errorf("%d files gave a value and %d an unset name: too few to compare", values, unset)
	}
}

// composeDifferences has each row of the docs' table: an example, what both
// libraries make of it, and a pattern for the random files that it explains.
var composeDifferences = map[string]struct{ example, compose, config, pattern string }{
	"Unset name":           {"A=x$NO", "x", refused, ""},
	"Two dollars":          {"A=x$$y", "x$y", refused, ""},
	"Windows paths":        {`A="C:\temp"`, "C:\temp", refused, ""},
	"Comments":             {"A= # note", "# note", "", `([=:][ \t]*|\t)#`},
	"Text after a quote":   {`A="x"y` + "\n", "x", refused, `(?s)["'].*["'][ \t]*([^\s#]|#\S*["'])`},
	"Colon":                {"A:x", "x", refused, `(?m)^[^=\n]*:\S`},
	"Names":                {"=x\nA=y", "y", refused, `(?m)^\s*[=:]|^[^=\n]*\S\t+\S`},
	"Carriage return":      {"A='x\r\ny'", "x\r\ny", "x\ny", `\r`},
	"Short octal escapes":  {`A="\01"`, `\1`, `\01`, `\\0`},
	"Braces in a default":  {"A=${NO:-{x}", "{x", refused, `\$\{.*[-+?].*\{`},
	"Encoding":             {"A=\xe7", "\xe7", refused, ""},
	"Typographic quotes":   {"A=“x”", "“x”", refused, ""},
	"Size and depth limit": {"A=" + strings.Repeat("${NO:-", 33) + "x" + strings.Repeat("}", 33), "x", refused, ""},
}

func TestTheDocsListTheDifferencesFromCompose(t *testing.T) {
	for row, d := range composeDifferences {
		t.Run(row, func(t *testing.T) {
			if r := newReader(t)(d.example); r.compose != d.compose || r.config != d.config {
				t.Errorf("%q gives %+v, want %q in Compose and %q in config", d.example, r, d.compose, d.config)
			}
		})
	}
	wantRows(t, "| Topic | Docker Compose |", slices.Collect(maps.Keys(composeDifferences)))
}

func TestRandomFilesDifferFromComposeOnlyAsDocumented(t *testing.T) {
	var patterns []string
	for _, d := range composeDifferences {
		if d.pattern != "" {
			patterns = append(patterns, "(?:"+d.pattern+")")
		}
	}
	documented := regexp.MustCompile(strings.Join(patterns, "|"))
	pieces := []string{
		"$", "$", "${", "${SET", "${NO", "${A", "SET", "EMPTY", "{", "}", "}", "}", ":-", "-", "+", "?", ":", "=",
		`"`, `"`, "'", `\`, "n", "0", "x", " ", "\t", "#", "\n", "\r", "\nA=", "\nA",
	}
	read, g := newReader(t), generator{rand.New(rand.NewPCG(7, 8))}
	const runs = 4000
	differed := 0
	for range runs {
		text := "A="
		for range g.IntN(8) {
			text += g.pick(pieces...)
		}
		text += "\n"
		if r := read(text); !r.agrees() {
			if differed++; !documented.MatchString(text) {
				t.Errorf("undocumented difference: %q gives %+v", text, r)
			}
		}
	}
	if differed > runs/10 {
		t.Errorf("%d of %d files differed, want them to be rare", differed, runs)
	}
}
