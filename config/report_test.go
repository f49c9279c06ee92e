package config_test

import (
	"log/slog"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/prumo/prumo/config"
)

func TestTheReportShowsOnlyWhatIsSafe(t *testing.T) {
	type settings struct {
		Debug   bool                  `env:"DEBUG"`
		Port    *int                  `env:"PORT"`
		Rate    float64               `env:"RATE"`
		Timeout time.Duration         `env:"TIMEOUT" envDefault:"2.5" envUnit:"s"`
		Stage   string                `env:"STAGE" envOneOf:"dev,prod"`
		Modes   []string              `env:"MODES" envOneOf:"a,b,c"`
		Region  string                `env:"REGION" envDefault:"south"`
		Name    string                `env:"NAME" envDefault:"x"`
		Preset  string                `env:"PRESET"`
		URL     url.URL               `env:"URL"`
		IDs     []int                 `env:"IDS"`
		Roles   map[string]string     `env:"ROLES" envOneOf:"r,w"`
		Level   slog.Level            `env:"LEVEL"`
		PIN     config.Secret[int]    `env:"PIN" envDefault:"1234" envOneOf:"1234"`
		Key     config.Secret[string] `env:"KEY"`
		Unset   int                   `env:"UNSET"`
		Mail    *hidden               `envPrefix:"MAIL_"`
		Users   []hidden              `envPrefix:"USER_"`
	}
	vars := env{"DEBUG": "off", "PORT": "080", "STAGE": "prod", "MODES": "c, a", "NAME": "hunter2", "URL": "db://u:hunter2@h",
		"IDS": "1,2", "ROLES": "hunter2:w", "LEVEL": "warn", "KEY_FILE": writeFile(t, "hunter2"), "USER_0_NAME": "ana"}
	var report config.Report
	for range 2 { // the second load must not add to the first
		cfg := settings{Preset: "hunter2"}
		wantLines(t, config.LoadInto(&cfg, config.WithEnv(vars), withDotenv(t, "\nRATE=.5"), config.WithReport(&report)))
	}
	wantProblem(t, loadError[keyed](nil, config.WithReport(&report)), "missing")

	var got []string
	for _, attr := range slog.AnyValue(&report).Resolve().Group() {
		got = append(got, attr.String())
	}
	wantEqual(t, []string{
		"DEBUG=[origin=environment value=false]",
		"PORT=[origin=environment value=80]",
		"RATE=[origin=.env:2 value=0.5]",
		"TIMEOUT=[origin=default value=2.5s]",
		"STAGE=[origin=environment value=prod]",
		"MODES=[origin=environment value=c,a]",
		"REGION=[origin=default value=south]",
		"NAME=[origin=environment value=[set]]",
		"PRESET=[origin=preset value=[set]]",
		"URL=[origin=environment value=[set]]",
		"IDS=[origin=environment value=[set]]",
		"ROLES=[origin=environment value=[set]]",
		"LEVEL=[origin=environment value=[set]]",
		"PIN=[origin=default value=[redacted]]",
		"KEY=[origin=environment, file named by KEY_FILE value=[redacted]]",
		"UNSET=[origin=unset]",
		"MAIL_NAME=[origin=unset]",
		"USER_0_NAME=[origin=environment value=[set]]",
	}, got)
}

const notExpanded = "the value holds a ${…}, which is expanded only in a .env file, outside single quotes"

func TestAllGivesWhatTheLogLineShows(t *testing.T) {
	type settings struct {
		Port int                   `env:"PORT" envDefault:"80"`
		Key  config.Secret[string] `env:"KEY" envDefault:"dev"`
		Name string                `env:"NAME"`
	}
	var report config.Report
	mustLoad[settings](t, env{"KEY": "a${B}"}, config.WithReport(&report))
	wantEqual(t, []config.Setting{
		{Name: "PORT", Origin: "default", Value: "80"},
		{Name: "KEY", Origin: "environment", Value: "[redacted]", Note: notExpanded},
		{Name: "NAME", Origin: "unset"},
	}, slices.Collect(report.All()))
	wantEqual(t, "KEY=[origin=environment value=[redacted] note="+notExpanded+"]", report.LogValue().Group()[1].String())
}

func TestReportNotes(t *testing.T) {
	tests := []struct {
		name   string
		like   any
		vars   env
		dotenv string
		want   string
	}{
		{"a plain value", "", env{"X": "a b"}, "", ""},
		{"a reference in single quotes", "", nil, "X='${A}'", ""},
		{"a reference in the environment", "", env{"X": "${A}"}, "", notExpanded},
		{"a password that starts with a dollar", "", env{"X": "$ECRET1"}, "", ""},
		{"quotes", "", env{"X": "'self'"}, "", ""},
		{"a space at the end", "", env{"X": "> "}, "", ""},
		{"a list of one phrase", []string{}, env{"X": "Ana Lima"}, "", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var report config.Report
			_, err := loadField(tt.like, `env:"X,orFile"`, config.WithEnv(tt.vars), withDotenv(t, tt.dotenv), config.WithReport(&report))
			wantLines(t, err)
			wantEqual(t, tt.want, settingsOf(&report)["X"].Note)
		})
	}
}

func TestTheOriginNamesNoFileForAnEmptyPath(t *testing.T) {
	var report config.Report
	_, err := loadField("", `env:"X,file,allowEmpty"`, config.WithEnv(env{"X": ""}), config.WithReport(&report))
	wantLines(t, err)
	wantEqual(t, config.Setting{Name: "X", Origin: "environment", Value: "[empty]"}, settingsOf(&report)["X"])
}
