package config_test

import (
	"crypto/tls"
	"errors"
	"math/big"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/prumo/prumo/config"
)

func TestLoadOfTheOrderService(t *testing.T) {
	type service struct {
		Ambiente string                `env:"APP_AMBIENTE" envDefault:"desenvolvimento"`
		Timeout  time.Duration         `env:"APP_TIMEOUT" envDefault:"5" envUnit:"s" envMin:"0.1"`
		URLBanco config.Secret[string] `env:"APP_URL_BANCO,required" envDoc:"Where orders are stored"`
	}
	const url = "postgresql://localhost/app"
	tests := []struct {
		name    string
		vars    env
		want    service
		wantErr error
		wantVar string
	}{
		{name: "seconds", vars: env{"APP_URL_BANCO": url, "APP_TIMEOUT": "2.5"},
			want: service{"desenvolvimento", 2500 * time.Millisecond, config.NewSecret(url)}},
		{name: "defaults", vars: env{"APP_URL_BANCO": url},
			want: service{"desenvolvimento", 5 * time.Second, config.NewSecret(url)}},
		{name: "all set", vars: env{"APP_URL_BANCO": url, "APP_TIMEOUT": "1m", "APP_AMBIENTE": "producao"},
			want: service{"producao", time.Minute, config.NewSecret(url)}},
		{name: "empty environment", wantErr: config.ErrMissing, wantVar: "APP_URL_BANCO"},
		{name: "timeout too short", vars: env{"APP_URL_BANCO": url, "APP_TIMEOUT": "0.09"},
			wantErr: config.ErrInvalid, wantVar: "APP_TIMEOUT"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := config.Load[service](config.WithEnv(tt.vars))
			wantEqual(t, tt.want, got)
			if !errors.Is(err, tt.wantErr) {
				t.Fatalf("Load(%v) = %v, want %v", tt.vars, err, tt.wantErr)
			}
			if err != nil {
				wantEqual(t, tt.wantVar, wantProblem(t, err, tt.wantVar).Var)
			}
		})
	}
}

func TestTheStrongestSourceWithAValueWins(t *testing.T) {
	tests := []struct {
		name, env, second, first string
		preset, want             int
	}{
		{"environment", "1", "2", "3", 4, 1},
		{"last file", "", "2", "3", 4, 2},
		{"first file", "", "", "3", 4, 3},
		{"preset", "", "", "", 4, 4},
		{"default", "", "", "", 0, 8080},
		{"spaces are empty", " \t", `" "`, "", 0, 8080},
		{"zero is a value", "0", "2", "3", 4, 0},
		{"weaker values are not parsed", "1", "x", "y", 0, 1},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			cfg := struct {
				Port int `env:"PORT,required" envDefault:"8080"`
			}{tt.preset}
			err := config.LoadInto(&cfg, config.WithEnv(env{"PORT": tt.env}),
				config.WithDotenv(writeFile(t, "PORT="+tt.first)), config.WithDotenv(writeFile(t, "PORT="+tt.second)))
			if err != nil || cfg.Port != tt.want {
				t.Errorf("Port = %d, %v; want %d", cfg.Port, err, tt.want)
			}
		})
	}
}

func TestRequiredFailsWhenNoSourceHasAValue(t *testing.T) {
	for _, tag := range []string{`env:"KEY,required"`, `env:"KEY,notEmpty"`, `env:"KEY,,required" envDefault:""`} {
		for _, vars := range []env{nil, {"KEY": ""}} {
			_, err := loadField("", tag, config.WithEnv(vars))
			wantProblem(t, err, "KEY", "missing: a string is required")
			if !errors.Is(err, config.ErrMissing) || errors.Is(err, config.ErrInvalid) {
				t.Errorf("%s with %v: %v should match ErrMissing alone", tag, vars, err)
			}
		}
	}

	cfg := struct {
		Key config.Secret[string] `env:"KEY,required"`
	}{config.NewSecret("")}
	wantProblem(t, config.LoadInto(&cfg, config.WithEnv(nil)), "missing")
	cfg.Key = config.NewSecret("k")
	wantLines(t, config.LoadInto(&cfg, config.WithEnv(nil)))
}

func TestTheProcessEnvironment(t *testing.T) {
	type settings struct {
		Name string `env:"NAME"`
		File string `env:"FILE"`
	}
	t.Setenv("PRUMOTEST_NAME", "process")
	prefix := config.WithPrefix("PRUMOTEST_")

	got, err := config.Load[settings](prefix, nil, config.Strict(), config.WithDotenv(writeFile(t, "PRUMOTEST_FILE=file")))
	wantLines(t, err)
	wantEqual(t, settings{"process", "file"}, got)
	if _, ok := os.LookupEnv("PRUMOTEST_FILE"); ok {
		t.Error("the .env file changed the process's environment")
	}

	t.Setenv("PRUMOTEST_OTHER", "1")
	t.Setenv("PRUMOTEST_EMPTY", "")
	_, err = config.Load[settings](prefix, config.Strict())
	wantProblem(t, err, "PRUMOTEST_OTHER", "unknown")

	wantEqual(t, settings{}, mustLoad[settings](t, nil, prefix, config.Strict()))
	wantEqual(t, settings{}, mustLoad[settings](t, env{}, prefix, config.Strict()))
}

func TestOnlyNamedFieldsAreTouched(t *testing.T) {
	type settings struct {
		DB struct {
			User string `env:"USER"`
		} `envPrefix:"DB_"`
		Home    string
		TLS     *tls.Config
		Skipped *settings `env:"-"`
		Off     string    `env:"OFF,-"`
		Foreign string    `json:"HOME" envconfig:"HOME" environment:"HOME" e:"x"`
		parent  *settings
	}
	got := mustLoad[settings](t, env{"USER": "root", "HOME": "/root", "Home": "/root", "OFF": "x", "-": "x"})
	if got != (settings{parent: nil}) {
		t.Errorf("Load = %+v, want the zero value", got)
	}
}

func TestLoadIntoNeverWritesThroughPresets(t *testing.T) {
	type server struct {
		Host string `env:"HOST"`
		Port int    `env:"PORT"`
	}
	type settings struct {
		Name    string                `env:"NAME"`
		Count   *int                  `env:"COUNT"`
		Big     *big.Int              `env:"BIG"`
		Tags    []string              `env:"TAGS"`
		Labels  map[string]string     `env:"LABELS"`
		Key     config.Secret[string] `env:"KEY"`
		Main    *server               `envPrefix:"MAIN_"`
		Values  []server              `envPrefix:"V"`
		Pointed []*server             `envPrefix:"P"`
		Behind  *[]server             `envPrefix:"B"`
		Last    int                   `env:"LAST"`
		Other   string
	}
	build := func(text string, n int) settings {
		s := server{text, 1}
		return settings{text, &n, big.NewInt(int64(n)), []string{text}, map[string]string{text: text},
			config.NewSecret(text), new(s), []server{s}, []*server{new(s)}, &[]server{s}, n, "kept"}
	}
	vars := env{"NAME": "new", "COUNT": "2", "BIG": "2", "TAGS": "new", "LABELS": "new:new", "KEY": "new",
		"MAIN_HOST": "new", "V_0_HOST": "new", "P_0_HOST": "new", "B_0_HOST": "new", "LAST": "bad"}

	shared := build("old", 1)
	cfg := shared
	wantProblem(t, config.LoadInto(&cfg, config.WithEnv(vars)), "LAST")
	wantSame(t, build("old", 1), cfg)
	if cfg.Main != shared.Main {
		t.Error("a failed LoadInto replaced a pointer")
	}

	vars["LAST"] = "2"
	wantLines(t, config.LoadInto(&cfg, config.WithEnv(vars)))
	wantSame(t, build("new", 2), cfg)
	wantSame(t, build("old", 1), shared)
}

func TestOnlyStructsCanBeLoaded(t *testing.T) {
	type settings struct{}
	for _, ptr := range []any{nil, settings{}, (*settings)(nil), new(int), new(*settings), "hunter2"} {
		wantProblem(t, config.LoadInto(ptr), "struct")
	}
	wantProblem(t, loadError[*settings](nil), "must be a struct")
	wantProblem(t, loadError[error](nil), "must be a struct")
}

func TestOptionsCanBeSharedByConcurrentLoads(t *testing.T) {
	type settings struct {
		Z []complex128 `env:"Z"`
	}
	opts := []config.Option{
		config.WithEnv(env{"A_Z": "i"}), config.WithPrefix("A_"), config.Strict(),
		config.WithParser(func(string) (complex128, error) { return 1i, nil }),
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			got, err := config.Load[settings](opts...)
			wantLines(t, err)
			wantEqual(t, settings{[]complex128{1i}}, got)
		})
	}
	wg.Wait()
}
