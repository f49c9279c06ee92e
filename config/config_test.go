package config_test

import (
	"crypto/tls"
	"errors"
	"fmt"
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
		t.Run(tag, func(t *testing.T) {
			for _, vars := range []env{nil, {"KEY": ""}} {
				_, err := loadField("", tag, config.WithEnv(vars))
				wantProblem(t, err, "KEY", "missing: a string is required")
				if !errors.Is(err, config.ErrMissing) || errors.Is(err, config.ErrInvalid) {
					t.Errorf("%s with %v: %v should match ErrMissing alone", tag, vars, err)
				}
			}
		})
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
	for name, ptr := range map[string]any{
		"nil":                    nil,
		"a struct value":         settings{},
		"a nil pointer":          (*settings)(nil),
		"a pointer to an int":    new(int),
		"a pointer to a pointer": new(*settings),
		"a string":               "hunter2",
	} {
		t.Run(name, func(t *testing.T) {
			wantProblem(t, config.LoadInto(ptr), "struct")
		})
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

type (
	server struct {
		Host string                `env:"HOST,required"`
		Port int                   `env:"PORT" envDefault:"80"`
		Key  config.Secret[string] `env:"KEY"`
	}
	cluster struct {
		Servers []server `envPrefix:"S"`
	}
)

func TestPrefixesAddUp(t *testing.T) {
	type settings struct {
		hidden
		Outer struct {
			server `envPrefix:"IN_"`
		} `envPrefix:"OUT_"`
	}
	got := mustLoad[settings](t, env{"A_NAME": "n", "A_OUT_IN_HOST": "h"}, config.WithPrefix("A_"))
	wantEqual(t, "n", got.Name)
	wantEqual(t, server{Host: "h", Port: 80}, got.Outer.server)
	wantEqual(t, "Outer.server.Host", wantProblem(t, loadError[settings](nil), "OUT_IN_HOST").Field)
}

func TestAnOptionalSectionIsNilOrCheckedInFull(t *testing.T) {
	type mail struct {
		Relay   server   `envPrefix:"RELAY_"`
		Backup  *hidden  `envPrefix:"BACKUP_"`
		Senders []hidden `envPrefix:"SENDER_"`
	}
	type settings struct {
		Mail *mail `envPrefix:"M_"`
	}
	for name, vars := range map[string]env{
		"nil with no variables":      nil,
		"nil with blank variables":   {"M_RELAY_HOST": "", "M_RELAY_PORT": " "},
		"nil with unknown variables": {"M_OTHER": "1", "M_SENDER_0_OTHER": "1", "M_RELAY_HOST_FILE": "f"},
	} {
		t.Run(name, func(t *testing.T) {
			wantEqual(t, settings{}, mustLoad[settings](t, vars))
		})
	}
	wantEqual(t, &mail{Relay: server{Host: "h", Port: 80}}, mustLoad[settings](t, env{"M_RELAY_HOST": "h"}).Mail)

	for name, vars := range map[string]env{
		"checked after a variable":           {"M_RELAY_PORT": "80"},
		"checked after a secret's file":      {"M_RELAY_KEY_FILE": writeFile(t, "k")},
		"checked after a nested section":     {"M_BACKUP_NAME": "n"},
		"checked after an element of a list": {"M_SENDER_0_NAME": "n"},
	} {
		t.Run(name, func(t *testing.T) {
			wantProblem(t, loadError[settings](vars), "M_RELAY_HOST", "missing")
		})
	}
	wantProblem(t, loadError[settings](nil, withDotenv(t, "M_RELAY_PORT=1")), "M_RELAY_HOST", "missing")
	wantProblem(t, config.LoadInto(&settings{Mail: &mail{}}, config.WithEnv(nil)), "M_RELAY_HOST", "missing")
}

func TestInitLeavesNoPointerNil(t *testing.T) {
	type port struct {
		Port int `env:"PORT" envDefault:"80"`
	}
	type settings struct {
		Section *port     `env:",init"`
		List    *[]port   `env:",init" envPrefix:"L"`
		Empty   *struct{} `env:",init"`
		Unset   *int      `env:"UNSET,init"`
		Set     *int      `env:"SET,init"`
		Value   int       `env:"VALUE,init"`
		Plain   *int      `env:"PLAIN"`
	}
	wantEqual(t, settings{&port{80}, &[]port{}, &struct{}{}, new(0), new(1), 0, nil}, mustLoad[settings](t, env{"SET": "1"}))
}

func TestSlicesOfStructs(t *testing.T) {
	wantEqual(t, cluster{}, mustLoad[cluster](t, env{"S_0_HOST": "", "S_1_OTHER": "x", "S_X_HOST": "x", "S_2": "x", "S0_HOST": "x"}))

	vars, want := env{}, cluster{}
	for _, index := range []string{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10"} {
		vars["S_"+index+"_HOST"] = index
		want.Servers = append(want.Servers, server{Host: index, Port: 80})
	}
	want.Servers[1].Port = 81
	wantEqual(t, want, mustLoad[cluster](t, vars, withDotenv(t, "S_1_PORT=81")))

	type region struct {
		Clusters []*cluster `envPrefix:"C_"`
	}
	wantEqual(t,
		region{[]*cluster{{[]server{{Host: "a", Port: 80}}}, {[]server{{Host: "b", Port: 80}, {Host: "c", Port: 80}}}}},
		mustLoad[region](t, env{"C_0_S_0_HOST": "a", "C_1_S_0_HOST": "b", "C_1_S_1_HOST": "c"}))
	wantEqual(t, "Clusters[0].Servers[0].Host", wantProblem(t, loadError[region](env{"C_0_S_0_PORT": "1"})).Field)

	type unprefixed struct{ Items []hidden }
	wantEqual(t, unprefixed{[]hidden{{"n"}}}, mustLoad[unprefixed](t, env{"0_NAME": "n"}))
}

func TestPresetElementsAreDefaultsByIndex(t *testing.T) {
	cfg := cluster{[]server{{Host: "a"}, {Host: "b", Port: 1}}}
	wantLines(t, config.LoadInto(&cfg, config.WithEnv(env{"S_1_HOST": "B", "S_2_HOST": "c"})))
	wantEqual(t, cluster{[]server{{Host: "a", Port: 80}, {Host: "B", Port: 1}, {Host: "c", Port: 80}}}, cfg)
}

func TestAGapInTheIndexesIsAnError(t *testing.T) {
	for _, index := range []string{"2", "01", "00", "2000000000", "99999999999999999999999999"} {
		t.Run(index, func(t *testing.T) {
			name := "S_" + index + "_HOST"
			p := wantProblem(t, loadError[cluster](env{"S_0_HOST": "a", name: "b"}), "gap", "S_1_*")
			wantEqual(t, name, p.Var)
		})
	}
	wantLines(t, loadError[cluster](env{"S_1_PORT": "1"}),
		"S_1_PORT invalid: the index leaves a gap, as no S_0_* variable is set; hint: number the elements 0, 1, 2 and so on",
		"S_1_HOST missing: a string is required")
}

var errRule = errors.New("inner rule")

// Inner counts its validations, and fails them when N is negative.
type Inner struct {
	N     int `env:"N"`
	Calls int
}

func (i *Inner) Validate() error {
	if i.Calls++; i.N < 0 {
		return errRule
	}
	return nil
}

type outer struct {
	First    Inner   `envPrefix:"FIRST_"`
	Optional *Inner  `envPrefix:"OPT_"`
	List     []Inner `envPrefix:"L"`
	Fail     bool    `env:"FAIL"`
}

func (o outer) Validate() error {
	if o.Fail {
		return errors.Join(errors.New("one"), errors.New("two"))
	}
	return nil
}

func TestValidateRunsInnermostFirst(t *testing.T) {
	wantEqual(t, outer{First: Inner{Calls: 1}}, mustLoad[outer](t, nil))

	err := loadError[outer](env{"FIRST_N": "-1", "OPT_N": "-1", "L_0_N": "1", "L_1_N": "-1", "FAIL": "1"})
	wantLines(t, err, "First invalid: inner rule", "Optional invalid: inner rule", "List[1] invalid: inner rule", "invalid: one", "invalid: two")
	if !errors.Is(err, errRule) || !errors.Is(err, config.ErrInvalid) {
		t.Errorf("%v should match Validate's error and ErrInvalid", err)
	}
}

func TestValidateSeesOnlyStructsThatLoaded(t *testing.T) {
	wantLines(t, loadError[outer](env{"FIRST_N": "x", "OPT_N": "-1", "FAIL": "1"}),
		"FIRST_N invalid: expected an integer", "Optional invalid: inner rule")
	wantProblem(t, loadError[outer](env{"OPT_N": "x", "FAIL": "1"}), "OPT_N")
	wantProblem(t, loadError[outer](env{"L_0_N": "x", "FAIL": "1"}), "L_0_N")
	wantProblem(t, loadError[outer](env{"L_1_N": "1", "FAIL": "1"}), "gap")
	wantProblem(t, loadError[outer](env{"FAIL": "1"}, withDotenv(t, "stray text")), ".env:1")
}

type (
	unexported struct{ Inner }

	promoting         struct{ unexported }
	promotingOptional struct{ *Inner }
	overriding        struct{ unexported }
	overridingByValue struct{ Inner }
	generic[T any]    struct{ Inner }
)

func (*overriding) Validate() error       { return errors.New("outer rule") }
func (overridingByValue) Validate() error { return errors.New("outer rule") }
func (*generic[T]) Validate() error       { return errors.New("outer rule") }

func TestEachEmbeddedValidateRunsOnce(t *testing.T) {
	bad := env{"N": "-1"}
	wantEqual(t, 1, mustLoad[promoting](t, nil).Calls)
	wantLines(t, loadError[promoting](bad), "unexported.Inner invalid: inner rule")

	wantEqual(t, promotingOptional{}, mustLoad[promotingOptional](t, nil))
	wantEqual(t, 1, mustLoad[promotingOptional](t, env{"N": "1"}).Calls)

	wantLines(t, loadError[overriding](bad), "unexported.Inner invalid: inner rule", "invalid: outer rule")
	wantLines(t, loadError[overridingByValue](bad), "Inner invalid: inner rule", "invalid: outer rule")
	wantLines(t, loadError[generic[int]](bad), "Inner invalid: inner rule", "invalid: outer rule")
}

type demanding struct {
	Name string `env:"NAME,required"`
}

func (demanding) Validate() error { return errors.New(fmt.Sprintln("rule")) }

func TestValidateWaitsForRequiredVariables(t *testing.T) {
	wantLines(t, loadError[demanding](nil), "NAME missing: a string is required")
	wantLines(t, loadError[demanding](env{"NAME": "n"}), "invalid: rule")
}
