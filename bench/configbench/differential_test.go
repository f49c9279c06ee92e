package configbench

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/config"
)

type vars = map[string]string

// An outcome is what a library made of an environment.
type outcome struct {
	value  any // nil on failure
	failed bool
}

// loadBoth loads a copy of preset with each library.
func loadBoth(preset any, environment vars) (ours, theirs outcome) {
	try := func(load func(ptr any) error) outcome {
		ptr := reflect.New(reflect.TypeOf(preset))
		ptr.Elem().Set(reflect.ValueOf(preset))
		if load(ptr.Interface()) != nil {
			return outcome{failed: true}
		}
		return outcome{value: ptr.Elem().Interface()}
	}
	return try(func(ptr any) error { return config.LoadInto(ptr, config.WithEnv(environment)) }),
		try(func(ptr any) error { return env.ParseWithOptions(ptr, env.Options{Environment: environment}) })
}

// oneField returns a zero struct whose only field has the tag and like's type.
func oneField(like any, tag string) any {
	field := reflect.StructField{Name: "F", Type: reflect.TypeOf(like), Tag: reflect.StructTag(tag)}
	return reflect.Zero(reflect.StructOf([]reflect.StructField{field})).Interface()
}

type server struct {
	Host string `env:"HOST,required"`
	Port int    `env:"PORT" envDefault:"80"`
}

type servers struct {
	List []server `envPrefix:"S"`
}

func TestGeneratedDeploymentsLoadAlike(t *testing.T) {
	type Embedded struct {
		Zone *time.Location `env:"ZONE"`
	}
	type deployment struct {
		Embedded
		Service service `envPrefix:"APP_"`
		Always  *server `env:",init" envPrefix:"ALWAYS_"`
		Nested  struct {
			Servers servers        `envPrefix:"IN_"`
			Weights map[string]int `env:"WEIGHTS" envSeparator:";" envKeyValSeparator:"="`
		} `envPrefix:"OUT_"`
		Skipped  string `env:"-"`
		Untagged *url.URL
	}
	full := vars{"ZONE": "UTC", "ALWAYS_HOST": "h", "ALWAYS_PORT": "1", "OUT_WEIGHTS": "a=1;b=2", "Skipped": "x", "UNTAGGED": "x"}
	for name, value := range serviceEnv {
		full["APP_"+name] = value
	}
	names := slices.Sorted(maps.Keys(full))

	rng := rand.New(rand.NewPCG(3, 4))
	failures := 0
	const runs = 2000
	for range runs {
		environment := vars{}
		for _, name := range names {
			switch n := rng.IntN(100); {
			case n < 2:
				environment[name] = "%"
			case n < 90:
				environment[name] = full[name]
			}
		}
		for i := range rng.IntN(12) {
			environment[fmt.Sprintf("OUT_IN_S_%d_HOST", i)] = "h"
			environment[fmt.Sprintf("OUT_IN_S_%d_PORT", i)] = []string{"", strconv.Itoa(i)}[rng.IntN(2)]
		}
		ours, theirs := loadBoth(deployment{}, environment)
		if !reflect.DeepEqual(ours, theirs) {
			t.Fatalf("for %v\nconfig gives %+v\ncaarlos0/env %+v", environment, ours, theirs)
		}
		if ours.failed {
			failures++
		}
	}
	if failures < runs/10 || failures > runs*9/10 {
		t.Errorf("%d of %d loads failed, want a fair share of each outcome", failures, runs)
	}
}

type validated struct {
	A int `env:"A"`
}

func (validated) Validate() error { return errors.New("never valid") }

// An appender shows whether UnmarshalText was called on a preset or on a zero value.
type appender string

func (a *appender) UnmarshalText(text []byte) error {
	*a += appender(text)
	return nil
}

// structDifferences returns, for the other rows of the docs' table, what each
// library makes of a case and what the row says they make of it.
func structDifferences(t *testing.T) map[string]struct{ got, want [2]string } {
	both := func(preset any, environment vars) (got [2]string) {
		ours, theirs := loadBoth(preset, environment)
		for i, o := range []outcome{theirs, ours} {
			if got[i] = "error"; !o.failed {
				got[i] = fmt.Sprint(reflect.Indirect(reflect.ValueOf(o.value).Field(0)))
			}
		}
		return got
	}
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte("k\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("X", "process")

	var theirHalf, ourHalf server
	half := vars{"HOST": "h", "PORT": "x"}
	_ = env.ParseWithOptions(&theirHalf, env.Options{Environment: half})
	_ = config.LoadInto(&ourHalf, config.WithEnv(half))

	type leveled struct {
		Level slog.Level `env:"X"`
	}
	theirLevel, _ := env.ParseAsWithOptions[leveled](env.Options{Environment: vars{"X": "warn"}, FuncMap: map[reflect.Type]env.ParserFunc{
		reflect.TypeFor[slog.Level](): func(string) (any, error) { return slog.LevelError, nil },
	}})
	ourLevel, _ := config.Load[leveled](config.WithEnv(vars{"X": "warn"}),
		config.WithParser(func(string) (slog.Level, error) { return slog.LevelError, nil }))

	// Each library gets a preset of its own, because caarlos0/env writes through it.
	theirHeld, ourHeld := &server{}, &server{}
	_ = env.ParseWithOptions(&struct{ S *server }{theirHeld}, env.Options{Environment: vars{"HOST": "h"}})
	_ = config.LoadInto(&struct{ S *server }{ourHeld}, config.WithEnv(vars{"HOST": "h"}))

	theirList, ourList := servers{[]server{{Host: "a"}}}, servers{[]server{{Host: "a"}}}
	_ = env.ParseWithOptions(&theirList, env.Options{Environment: vars{}})
	_ = config.LoadInto(&ourList, config.WithEnv(nil))

	type pointers struct {
		List []*server `envPrefix:"S"`
	}
	theirPointers, _ := env.ParseAsWithOptions[pointers](env.Options{Environment: vars{"S_0_HOST": "h"}})
	ourPointers, _ := config.Load[pointers](config.WithEnv(vars{"S_0_HOST": "h"}))

	type appended struct {
		Text appender `env:"X"`
	}

	type pair = [2]string // caarlos0/env's, then config's
	return map[string]struct{ got, want pair }{
		"Text in maps":               {both(oneField(map[string]slog.Level{}, `env:"X"`), vars{"X": "a:warn"}), pair{"error", "map[a:WARN]"}},
		"Held pointers":              {pair{theirHeld.Host, ourHeld.Host}, pair{"h", ""}},
		"Embedded unexported struct": {both(struct{ server }{}, vars{"HOST": "h"}), pair{"{ 0}", "{h 80}"}},
		"`[]*Struct`":                {pair{fmt.Sprint(len(theirPointers.List)), fmt.Sprint(len(ourPointers.List))}, pair{"0", "1"}},
		"Preset slices":              {pair{fmt.Sprint(theirList.List), fmt.Sprint(ourList.List)}, pair{"[{a 0}]", "[{a 80}]"}},
		"Preset `TextUnmarshaler`":   {both(appended{"a"}, vars{"X": "b"}), pair{"ab", "b"}},
		"`required` on a section":    {both(oneField(server{}, `env:",required"`), vars{"HOST": "h"}), pair{"{h 80}", "error"}},
		"File modes":                 {both(oneField(fs.FileMode(0), `env:"X"`), vars{"X": "0750"}), pair{"--wxr-xrw-", "-rwxr-x---"}},
		"MAC addresses and masks":    {both(oneField(net.IPMask{}, `env:"X"`), vars{"X": "255.0.0.0"}), pair{"error", "ff000000"}},
		"Parser order":               {pair{theirLevel.Level.String(), ourLevel.Level.String()}, pair{"WARN", "ERROR"}},
		"Files":                      {both(oneField("", `env:"X,file"`), vars{"X": file}), pair{"k\n", "k"}},
		"Optional sections":          {both(oneField(&server{}, ""), vars{"HOST": "h"}), pair{"<invalid reflect.Value>", "{h 80}"}},
		"Index gaps":                 {both(servers{}, vars{"S_0_HOST": "a", "S_2_HOST": "c"}), pair{"[{a 80}]", "error"}},
		"Stray indexes":              {both(servers{}, vars{"S_0_OTHER": "x"}), pair{"error", "[]"}},
		"Presets":                    {both(struct{ S server }{server{"h", 1}}, vars{"HOST": "h"}), pair{"{h 80}", "{h 1}"}},
		"Failure":                    {pair{theirHalf.Host, ourHalf.Host}, pair{"h", ""}},
		"Mistakes":                   {both(oneField(0, `env:"X" envDefault:"x"`), vars{"X": "1"}), pair{"1", "error"}},
		"Default with no name":       {both(oneField(0, `envDefault:"1"`), vars{}), pair{"1", "error"}},
		"`expand` and `unset`":       {both(oneField("", `env:"X,expand"`), vars{"X": "$Y", "Y": "y"}), pair{"y", "error"}},
		"`Validate`":                 {both(validated{}, vars{}), pair{"0", "error"}},
		"Nil environment":            {both(oneField("", `env:"X"`), nil), pair{"process", ""}},
	}
}

func TestTheDocsListExactlyTheKnownDifferences(t *testing.T) {
	tested := valueRows()
	for row, c := range structDifferences(t) {
		tested = append(tested, row)
		t.Run(row, func(t *testing.T) {
			if c.got != c.want {
				t.Errorf("caarlos0/env and config give %q, want %q", c.got, c.want)
			}
		})
	}
	wantRows(t, "| Topic | caarlos0/env |", tested)
}

// wantRows compares tested with the first column of a table in the docs.
func wantRows(t *testing.T, header string, tested []string) {
	t.Helper()
	page, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(strings.ReplaceAll(string(page), "\r", ""), header)
	table, _, _ = strings.Cut(table, "\n\n")
	var listed []string
	for _, match := range regexp.MustCompile(`\n\| (.+?) \|`).FindAllStringSubmatch(table, -1) {
		listed = append(listed, match[1])
	}
	slices.Sort(tested)
	slices.Sort(listed)
	if diff := cmp.Diff(tested, listed); diff != "" {
		t.Errorf("differences (-tested +listed):\n%s", diff)
	}
}
