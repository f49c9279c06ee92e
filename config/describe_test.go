package config_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/prumo/prumo/config"
)

type described struct {
	Name   string                `env:"NAME,required" envDoc:"Who runs it"`
	Port   int                   `env:"PORT,required" envDefault:"80" envMin:"1"`
	Token  config.Secret[string] `env:"TOKEN" envDefault:"hunter2"`
	Cert   []byte                `env:"CERT,file"`
	Always *hidden               `env:",init" envPrefix:"ALWAYS_"`
	Mail   *struct{ server }     `envPrefix:"MAIL_"`
	Users  []hidden              `envPrefix:"USER"`
}

func describe[T any](t *testing.T, opts ...config.Option) config.Vars {
	t.Helper()
	vars, err := config.Describe[T](opts...)
	if err != nil {
		t.Fatal(err)
	}
	return vars
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestDescribeReadsNoVariable(t *testing.T) {
	got := describe[described](t, config.WithPrefix("A_"), config.WithEnv(env{"A_PORT": "x", "A_USER_1_NAME": "x"}), withDotenv(t, "stray text"))
	wantEqual(t, config.Vars{
		{Name: "A_NAME", Type: "string", Doc: "Who runs it", Required: true},
		{Name: "A_PORT", Type: "integer (at least 1)", Default: "80"},
		{Name: "A_TOKEN", Type: "string", Secret: true},
		{Name: "A_CERT", Type: "path of a file with a string"},
		{Name: "A_ALWAYS_NAME", Type: "string"},
		{Name: "A_MAIL_HOST", Type: "string", Required: true, Conditional: true},
		{Name: "A_MAIL_PORT", Type: "integer", Default: "80", Conditional: true},
		{Name: "A_MAIL_KEY", Type: "string", Secret: true, Conditional: true},
		{Name: "A_USER_0_NAME", Type: "string", Conditional: true},
	}, got)
}

func TestDescribeShowsAliasesAndOptions(t *testing.T) {
	type settings struct {
		Host   string        `env:"HOST,orFile" envAlias:"ADDR, SERVER"`
		Suffix string        `env:"SUFFIX,allowEmpty" envDefault:"-dev"`
		Routes []route       `env:"ROUTES,json"`
		Keep   time.Duration `env:"KEEP" envUnit:"d" envMax:"30"`
	}
	vars := describe[settings](t, config.WithPrefix("A_"))
	if want := (config.Var{Name: "A_HOST", Type: "string", Aliases: "A_ADDR,A_SERVER", OrFile: true}); vars[0] != want {
		t.Errorf("vars[0] = %+v, want %+v", vars[0], want)
	}
	wantEqual(t, `# string; or set A_HOST_FILE; also read as A_ADDR, A_SERVER
A_HOST=

# string; may be empty
A_SUFFIX=-dev

# JSON array
A_ROUTES=

# duration or number of days (at most 30d)
A_KEEP=
`, written(t, vars.WriteDotenv))
}

func TestWritersKeepTextInItsPlace(t *testing.T) {
	vars := config.Vars{
		{Name: "A", Type: "string", Doc: "one\nB=two\rC=3", Default: "x\ny", Required: true, Conditional: true},
		{Name: "K", Type: "string", Default: "hunter2", Secret: true},
	}
	wantEqual(t, `  A
        one
        B=two
        C=3
        string; required if its section is used; default "x\ny"
  K
        string; secret, or set K_FILE
`, written(t, vars.WriteUsage))
	wantEqual(t, `# one
# B=two
# C=3
# string; required if its section is used
# A="x\ny"

# string; secret, or set K_FILE
# K=
`, written(t, vars.WriteDotenv))
}

func TestWriteDotenvLoadsBack(t *testing.T) {
	for _, value := range []string{"plain", " spaced ", "a # b", "#", "it's", `"quoted"`, `'\n"`, "a\nb\tc\\", "$HOME", "“ç”", "a=b", `C:\dir\`, "it's $5", "a:\n  b: 1", "$$"} {
		t.Run(value, func(t *testing.T) {
			file := config.WithDotenv(writeFile(t, written(t, config.Vars{{Name: "NAME", Default: value}}.WriteDotenv)))
			wantEqual(t, value, mustLoad[hidden](t, nil, file).Name)
		})
	}

	type settings struct {
		described
		Return string                `env:"RETURN" envDefault:"a\rb"`
		Binary []byte                `env:"BINARY" envDefault:"\xff"`
		Nul    []byte                `env:"NUL" envDefault:"\x00" envDoc:"\x00"`
		One    int                   `env:"SHARED" envDefault:"1"`
		Two    int                   `env:"SHARED" envDefault:"2"`
		Three  int                   `env:"THREE" envDefault:"3" envAlias:"PORT"`
		Dollar string                `env:"DOLLAR,allowEmpty" envDefault:"it's $HOME"`
		Key    config.Secret[string] `env:"KEY,allowEmpty" envDefault:"k"`
		Token  config.Secret[string] `env:"TOKEN" envDefault:"t"`
		Unset  *string               `env:"UNSET,allowEmpty"`
		JSON   []string              `env:"JSON,json" envDefault:"[\"a\"]"`
	}
	prefix, vars := config.WithPrefix("A_"), env{"A_NAME": "n"}
	file := written(t, describe[settings](t, prefix).WriteDotenv)
	wantSame(t, mustLoad[settings](t, vars, prefix), mustLoad[settings](t, vars, prefix, config.Strict(), withDotenv(t, file)))
}

func TestWriteDotenvKeepsDollarsFromOtherTools(t *testing.T) {
	wantEqual(t, "A='$B'\n", written(t, config.Vars{{Name: "A", Default: "$B"}}.WriteDotenv))
}

func TestWritersReturnTheWritersError(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	vars := describe[described](t)
	for name, err := range map[string]error{
		"WriteUsage":  vars.WriteUsage(w),
		"WriteDotenv": vars.WriteDotenv(w),
	} {
		t.Run(name, func(t *testing.T) {
			if !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("error = %v, want %v", err, io.ErrClosedPipe)
			}
		})
	}
}
