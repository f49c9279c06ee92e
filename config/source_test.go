package config_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prumo/prumo/config"
)

type keyed struct {
	Key config.Secret[string] `env:"KEY,required"`
}

func TestValuesFromFiles(t *testing.T) {
	tests := []struct{ content, text, bytes string }{
		{"hunter2", "hunter2", "hunter2"},
		{"hunter2\n", "hunter2", "hunter2"},
		{"hunter2\r\n", "hunter2", "hunter2"},
		{"hunter2\r", "hunter2", "hunter2\r"},
		{"hunter2\n\n", "hunter2\n", "hunter2\n"},
		{" a\r\nb \n", " a\r\nb ", " a\r\nb "},
		{"\uFEFFhunter2\r\n", "hunter2", "\uFEFFhunter2"},
	}
	for _, tt := range tests {
		t.Run(fmt.Sprintf("%q", tt.content), func(t *testing.T) {
			type settings struct {
				Secret config.Secret[string] `env:"KEY"`
				Bytes  config.Secret[[]byte] `env:"KEY"`
				Plain  string                `env:"KEY_FILE,file"`
			}
			got := mustLoad[settings](t, env{"KEY_FILE": " " + writeFile(t, tt.content)})
			wantEqual(t, []string{tt.text, tt.bytes, tt.text}, []string{got.Secret.Reveal(), string(got.Bytes.Reveal()), got.Plain})
		})
	}
}

func TestTheDefaultOfAFileFieldIsAPath(t *testing.T) {
	type settings struct {
		Port int `env:"PORT,file" envDefault:".env"`
	}
	withDotenv(t, "80\n")
	wantEqual(t, 80, mustLoad[settings](t, nil).Port)

	t.Chdir(t.TempDir())
	wantProblem(t, loadError[settings](nil), "cannot read the file", "(from default, file named by PORT)")
	wantEqual(t, 81, mustLoad[settings](t, env{"PORT": writeFile(t, "81")}).Port)
}

func TestASecretAndItsFileInDifferentSources(t *testing.T) {
	path := writeFile(t, "from file")
	wantEqual(t, "from file", mustLoad[keyed](t, env{"KEY_FILE": path}, withDotenv(t, "KEY=weaker")).Key.Reveal())
	wantEqual(t, "direct", mustLoad[keyed](t, env{"KEY": "direct"}, withDotenv(t, "KEY_FILE=absent")).Key.Reveal())
	wantEqual(t, "from file", mustLoad[keyed](t, env{"KEY": "", "KEY_FILE": path}).Key.Reveal())

	wantLines(t, loadError[keyed](env{"KEY": "a", "KEY_FILE": path}),
		"KEY invalid: both KEY and KEY_FILE are set; hint: keep only one")
	wantLines(t, loadError[keyed](nil, withDotenv(t, "KEY_FILE=b\nKEY=a")),
		"KEY invalid: both KEY and KEY_FILE are set (from .env:2); hint: keep only one")
	wantProblem(t, loadError[keyed](nil, withDotenv(t, "\nKEY_FILE=absent")), "(from .env:2, file named by KEY_FILE)")
}

func TestAnEmptyFileIsAnError(t *testing.T) {
	for name, tt := range map[string]struct {
		like                   any
		tag, variable, content string
	}{
		"a required secret":    {config.Secret[string]{}, `env:"X,required"`, "X_FILE", ""},
		"an optional secret":   {config.Secret[string]{}, `env:"X"`, "X_FILE", "\n"},
		"a secret of spaces":   {config.Secret[string]{}, `env:"X" envDefault:"dev"`, "X_FILE", " \n\n"},
		"saved on Windows":     {config.Secret[[]byte]{}, `env:"X"`, "X_FILE", "\uFEFF\r\n"},
		"the file of an alias": {config.Secret[string]{}, `env:"X" envAlias:"OLD"`, "OLD_FILE", ""},
		"orFile":               {0, `env:"X,orFile"`, "X_FILE", " "},
		"file":                 {"", `env:"X,file"`, "X", ""},
		"JSON null":            {[]string{}, `env:"X,json,orFile"`, "X_FILE", "null\n"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, weaker := range []string{"", "X=1"} {
				_, err := loadField(tt.like, tt.tag, config.WithEnv(env{tt.variable: writeFile(t, tt.content)}), withDotenv(t, weaker))
				wantProblem(t, err, "the file is empty")
				wantEqual(t, true, errors.Is(err, config.ErrMissing))
			}
		})
	}
}

func TestAnEmptySecretNeverGivesWayToAWeakerValue(t *testing.T) {
	type settings struct {
		Key config.Secret[string] `env:"KEY" envAlias:"OLD" envDefault:"dev"`
	}
	for name, tt := range map[string]struct {
		vars                    env
		first, second, preset   string
		emptyIn, otherValueFrom string
	}{
		"a .env file":        {env{"KEY": ""}, "", "KEY=dev", "", "", ".env:1"},
		"an earlier file":    {nil, "KEY=dev", "KEY=", "", ".env:1", "file:1"},
		"a preset":           {env{"KEY": ""}, "", "", "dev", "", "preset"},
		"the default":        {env{"KEY": ""}, "", "", "", "", "default"},
		"an empty path":      {env{"KEY_FILE": ""}, "", "KEY=dev", "", "", ".env:1"},
		"an empty alias":     {env{"OLD": ""}, "", "KEY=dev", "", "environment, alias OLD", ".env:1"},
		"an empty reference": {env{"REAL": ""}, "", "KEY=${REAL}", "", ".env:1", "default"},
		"only a line end":    {env{"KEY": "\n"}, "", "KEY=dev", "", "", ".env:1"},
		"only quotes":        {env{"KEY": `""`}, "", "KEY=dev", "", "", ".env:1"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := settings{config.NewSecret(tt.preset)}
			err := config.LoadInto(&cfg, config.WithEnv(tt.vars), config.WithDotenv(writeFile(t, tt.first)), withDotenv(t, tt.second))
			wantProblem(t, err, "the secret is empty", tt.emptyIn, tt.otherValueFrom+" has another value")
		})
	}
}

func TestASecretMayBeEmptyWhereNoOtherValueReplacesIt(t *testing.T) {
	type settings struct {
		Optional config.Secret[string] `env:"OPTIONAL"`
		Cleared  config.Secret[string] `env:"CLEARED,allowEmpty" envDefault:"dev"`
		Weaker   config.Secret[string] `env:"WEAKER"`
	}
	got := mustLoad[settings](t, env{"OPTIONAL": "", "CLEARED": "", "WEAKER": "real"}, withDotenv(t, "OPTIONAL=\nWEAKER="))
	wantEqual(t, settings{Weaker: config.NewSecret("real")}, got)
}

func TestAPlaceholderIsNoSecret(t *testing.T) {
	for _, text := range []string{"${KEY}", "${KEY:-dev}", "$(KEY)", "$(cat key.txt)"} {
		t.Run(text, func(t *testing.T) {
			wantProblem(t, loadError[keyed](env{"KEY": text}), "nothing replaced")
			wantProblem(t, loadError[keyed](env{"KEY_FILE": writeFile(t, text+"\n")}), "nothing replaced")
			wantProblem(t, loadError[keyed](nil, withDotenv(t, "KEY='"+text+"'")), "nothing replaced")
		})
	}
	for _, text := range []string{"$2b$12$abc", "a${b}", "$KEY"} {
		t.Run(text, func(t *testing.T) { wantEqual(t, text, mustLoad[keyed](t, env{"KEY": text}).Key.Reveal()) })
	}
}

func TestFilesOfOtherTypes(t *testing.T) {
	got, err := loadField(config.Secret[int]{}, `env:"X"`, config.WithEnv(env{"X": " ", "X_FILE": writeFile(t, "7\n")}))
	wantLines(t, err)
	wantSame(t, config.NewSecret(7), got)

	got, err = loadField([][]byte{}, `env:"X,file"`, config.WithEnv(env{"X": writeFile(t, "\uFEFFa,b\n")}))
	wantLines(t, err)
	wantSame(t, [][]byte{[]byte("a"), []byte("b")}, got)
}

func TestBadSecretFiles(t *testing.T) {
	tests := []struct{ name, path, want string }{
		{"absent", marker, "not its content"},
		{"quoted", `"` + marker + `"`, "remove the quotes"},
		{"carriage return in the path", marker + "\r", "carriage return"},
		{"empty", writeFile(t, "\n"), "missing: the file is empty (from environment, file named by KEY_FILE)"},
		{"UTF-16LE", writeFile(t, "\xff\xfek\x00"), "UTF-16"},
		{"UTF-16BE", writeFile(t, "\xfe\xff\x00k"), "UTF-16"},
		{"converted twice", writeFile(t, marker+"\r\r\n"), "carriage return"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			err := loadError[keyed](env{"KEY_FILE": tt.path})
			wantEqual(t, "KEY", wantProblem(t, err, tt.want).Var)
			wantNoMarker(t, errorRenderings(err)...)
		})
	}
	if err := loadError[keyed](env{"KEY_FILE": "absent"}); !errors.Is(err, fs.ErrNotExist) || !errors.Is(err, config.ErrInvalid) {
		t.Errorf("%v should match fs.ErrNotExist and ErrInvalid", err)
	}
}

// wantRefused checks that path serves neither as a secret nor as a .env file.
func wantRefused(t *testing.T, path, reason string) {
	t.Helper()
	wantProblem(t, loadError[keyed](env{"KEY_FILE": path}), "KEY_FILE", reason)
	wantProblem(t, loadError[keyed](env{"KEY": "k"}, config.WithDotenv(path)), path, reason)
}

func TestFileLimits(t *testing.T) {
	full := "KEY=" + strings.Repeat("k", 1<<20-4)
	path := writeFile(t, full)
	wantEqual(t, 1<<20, len(mustLoad[keyed](t, env{"KEY_FILE": path}).Key.Reveal()))
	wantEqual(t, 1<<20-4, len(mustLoad[keyed](t, nil, config.WithDotenv(path)).Key.Reveal()))

	wantRefused(t, writeFile(t, full+"k"), "limit of 1 MiB")
	wantRefused(t, t.TempDir(), "it is a directory")
	mustLoad[keyed](t, env{"KEY": "k"}, config.WithDotenv(filepath.Join(t.TempDir(), "absent")), config.WithDotenv(""))
}

func TestARequiredDotenvMustExist(t *testing.T) {
	wantEqual(t, "n", mustLoad[hidden](t, nil, config.WithRequiredDotenv(writeFile(t, "NAME=n"))).Name)

	path := filepath.Join(t.TempDir(), "absent")
	err := loadError[hidden](nil, config.WithRequiredDotenv(path))
	wantProblem(t, err, path, "cannot be read")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v should match fs.ErrNotExist", err)
	}
}

func TestWhichNameGivesTheValue(t *testing.T) {
	const (
		aliased = `env:"X" envAlias:"OLD,OLDER" envDefault:"d"`
		orFile  = `env:"X,orFile" envAlias:"OLD" envDefault:"d"`
		empty   = `env:"X,allowEmpty,orFile" envAlias:"OLD" envDefault:"d"`
	)
	file, emptyFile := writeFile(t, "f\n"), writeFile(t, "\n")
	tests := []struct {
		name, tag    string
		vars         env
		dotenv       string
		want, origin string
	}{
		{"the name", aliased, env{"A_X": "x"}, "", "x", "environment"},
		{"an alias", aliased, env{"A_X": "", "A_OLDER": "o"}, "", "o", "environment, alias A_OLDER"},
		{"an alias in a file", aliased, nil, "A_OLD=o", "o", ".env:1, alias A_OLD"},
		{"two names that agree", aliased, env{"A_X": "x", "A_OLD": "x"}, "", "x", "environment"},
		{"an alias in a stronger source", aliased, env{"A_OLD": "o"}, "A_X=x", "o", "environment, alias A_OLD"},
		{"an alias needs the prefix", aliased, env{"OLD": "o"}, "", "d", "default"},
		{"orFile with a value", orFile, env{"A_X": "x"}, "", "x", "environment"},
		{"orFile with a file", orFile, env{"A_X_FILE": file}, "", "f", "environment, file named by A_X_FILE"},
		{"the file of an alias", orFile, env{"A_OLD_FILE": file}, "", "f", "environment, file named by alias A_OLD_FILE"},
		{"allowEmpty and unset", empty, env{"A_X_FILE": ""}, "", "d", "default"},
		{"allowEmpty and empty", empty, env{"A_X": ""}, "A_X=x", "", "environment"},
		{"allowEmpty and an empty alias", empty, nil, "A_OLD=", "", ".env:1, alias A_OLD"},
		{"allowEmpty and a file", empty, env{"A_X": "", "A_X_FILE": file}, "", "f", "environment, file named by A_X_FILE"},
		{"allowEmpty and an empty file", empty, env{"A_X_FILE": emptyFile}, "", "", "environment, file named by A_X_FILE"},
		{"allowEmpty satisfies required", `env:"X,required,allowEmpty"`, env{"A_X": ""}, "", "", "environment"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var report config.Report
			got, err := loadField("", tt.tag, config.WithEnv(tt.vars), withDotenv(t, tt.dotenv),
				config.WithPrefix("A_"), config.Strict(), config.WithReport(&report))
			wantLines(t, err)
			wantEqual(t, []any{tt.want, tt.origin}, []any{got, settingsOf(&report)["A_X"].Origin})
		})
	}
}

func TestProblemsWithAliases(t *testing.T) {
	type settings struct {
		Port int `env:"PORT,required,orFile" envAlias:"LISTEN,BIND"`
	}
	const missing = "PORT missing: an integer is required; hint: "
	tests := []struct {
		name string
		vars env
		want string
	}{
		{"name and alias disagree", env{"PORT": "1", "BIND": "2"}, "PORT invalid: PORT and BIND are set to different values; hint: keep only PORT"},
		{"two aliases disagree", env{"LISTEN": "1", "BIND_FILE": writeFile(t, "2")}, "PORT invalid: LISTEN and BIND_FILE are set to different values; hint: keep only PORT"},
		{"a value and its file", env{"PORT": "1", "PORT_FILE": "f"}, "PORT invalid: both PORT and PORT_FILE are set; hint: keep only one"},
		{"a bad value", env{"BIND": "x"}, "PORT invalid: expected an integer (from environment, alias BIND)"},
		{"a misspelt alias", env{"LISTNE": "1"}, missing + "the similar name LISTNE is set"},
		{"an empty alias", env{"BIND": ""}, missing + "it is empty in environment, alias BIND, which counts as unset"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) { wantLines(t, loadError[settings](tt.vars), tt.want) })
	}
}

func TestAllowEmptyClearsEveryType(t *testing.T) {
	type settings struct {
		Text   *string  `env:"X,allowEmpty" envDefault:"a" envOneOf:"a"`
		Number int      `env:"X,allowEmpty" envDefault:"1"`
		Limit  *int     `env:"X,allowEmpty" envDefault:"1"`
		List   []string `env:"X,allowEmpty"`
	}
	cfg := settings{List: []string{"preset"}}
	var report config.Report
	wantLines(t, config.LoadInto(&cfg, config.WithEnv(env{"X": ""}), config.WithReport(&report)))
	wantEqual(t, settings{Text: new("")}, cfg)
	wantEqual(t, "[empty]", settingsOf(&report)["X"].Value)
}

func TestAliasesAndEmptyValuesCreateSections(t *testing.T) {
	type item struct {
		Name string `env:"NAME,allowEmpty" envAlias:"OLD"`
	}
	type settings struct {
		Optional *item  `envPrefix:"OPT_"`
		List     []item `envPrefix:"L_"`
	}
	wantEqual(t, settings{&item{"o"}, []item{{""}, {"b"}}}, mustLoad[settings](t, env{"OPT_OLD": "o", "L_0_NAME": "", "L_1_OLD": "b"}))
}
