package config_test

import (
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/mail"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/prumo/prumo/config"
)

func ExampleLoad() {
	type Config struct {
		Ambiente string                `env:"APP_AMBIENTE" envDefault:"desenvolvimento"`
		Timeout  time.Duration         `env:"APP_TIMEOUT" envDefault:"5" envUnit:"s" envMin:"0.1"`
		URLBanco config.Secret[string] `env:"APP_URL_BANCO,required" envDoc:"Where orders are stored"`
	}

	// Without WithEnv, Load reads the process's environment.
	cfg, err := config.Load[Config](config.WithEnv(map[string]string{
		"APP_URL_BANCO": "postgresql://localhost/app",
		"APP_TIMEOUT":   "2.5",
	}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", cfg)
	fmt.Println(cfg.URLBanco.Reveal())

	_, err = config.Load[Config](config.WithEnv(nil))
	fmt.Println(err)
	// Output:
	// {Ambiente:desenvolvimento Timeout:2.5s URLBanco:[redacted]}
	// postgresql://localhost/app
	// config: APP_URL_BANCO  missing: a string is required
}

func ExampleLoad_everyProblemAtOnce() {
	type Config struct {
		Port     int           `env:"PORT" envMin:"1" envMax:"65535"`
		Timeout  time.Duration `env:"TIMEOUT"`
		Database url.URL       `env:"DATABASE"`
		Token    string        `env:"TOKEN,required"`
	}
	_, err := config.Load[Config](config.WithEnv(map[string]string{
		"PORT":     "80800",
		"TIMEOUT":  "5",
		"DATABASE": "postgres://app:hunter2%zz@db/app",
		"TOKNE":    "hunter2",
	}))
	fmt.Println(err)
	// Output:
	// config: PORT      invalid: expected an integer (1 to 65535)
	// config: TIMEOUT   invalid: expected a duration; hint: add a unit, such as ms, s, m or h
	// config: DATABASE  invalid: expected a URL; hint: check the port, and percent-encode special characters in the password
	// config: TOKEN     missing: a string is required; hint: the similar name TOKNE is set
}

func ExampleLoad_sections() {
	type Server struct {
		Host string `env:"HOST,required"`
		Port int    `env:"PORT" envDefault:"5432"`
	}
	type Config struct {
		Primary  Server   `envPrefix:"PRIMARY_"`
		Replicas []Server `envPrefix:"REPLICA_"`
		Archive  *Server  `envPrefix:"ARCHIVE_"` // nil unless one of its variables is set
	}
	cfg, err := config.Load[Config](config.WithEnv(map[string]string{
		"PRIMARY_HOST":   "a",
		"REPLICA_0_HOST": "b",
		"REPLICA_1_HOST": "c",
		"REPLICA_1_PORT": "6432",
	}))
	fmt.Println(cfg, err)
	// Output: {{a 5432} [{b 5432} {c 6432}] <nil>} <nil>
}

type Pool struct {
	Idle int `env:"POOL_IDLE" envDefault:"2"`
	Open int `env:"POOL_OPEN" envDefault:"10"`
}

func (p Pool) Validate() error {
	if p.Idle > p.Open {
		return errors.New("POOL_IDLE must not exceed POOL_OPEN")
	}
	return nil
}

func ExampleLoad_validate() {
	_, err := config.Load[Pool](config.WithEnv(map[string]string{"POOL_IDLE": "20"}))
	fmt.Println(err)
	// Output: config: invalid: POOL_IDLE must not exceed POOL_OPEN
}

func ExampleLoadInto() {
	cfg := Pool{Idle: 4, Open: 40} // presets, perhaps computed
	err := config.LoadInto(&cfg, config.WithEnv(map[string]string{"POOL_OPEN": "50"}))
	fmt.Println(cfg, err)
	// Output: {4 50} <nil>
}

func ExampleSecret_file() {
	dir, _ := os.MkdirTemp("", "secrets")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "token")
	_ = os.WriteFile(path, []byte("hunter2\n"), 0o600)

	type Config struct {
		Token config.Secret[string] `env:"TOKEN,required"`
	}
	cfg, err := config.Load[Config](config.WithEnv(map[string]string{"TOKEN_FILE": path}))
	fmt.Printf("%v %q %v\n", cfg.Token, cfg.Token.Reveal(), err)
	// Output: [redacted] "hunter2" <nil>
}

func ExampleWithDotenv() {
	dir, _ := os.MkdirTemp("", "dotenv")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, ".env")
	_ = os.WriteFile(path, []byte("HOST=db\nADDR=${HOST}:${PORT:-5432}\n"), 0o600)

	type Config struct {
		Addr string `env:"ADDR"`
	}
	cfg, err := config.Load[Config](config.WithDotenv(path), config.WithEnv(nil))
	fmt.Println(cfg.Addr, err)
	// Output: db:5432 <nil>
}

func ExampleReport_All() {
	type Config struct {
		Workers int            `env:"WORKERS" envAlias:"THREADS"`
		Suffix  string         `env:"SUFFIX,allowEmpty" envDefault:"-dev"`
		Keep    time.Duration  `env:"KEEP" envUnit:"d" envDefault:"7"`
		Quotas  map[string]int `env:"QUOTAS,json,orFile"`
	}
	vars := config.WithEnv(map[string]string{"THREADS": "4", "SUFFIX": "", "QUOTAS": `{"free": 10}`})

	var report config.Report
	if _, err := config.Load[Config](vars, config.WithReport(&report)); err != nil {
		log.Fatal(err)
	}
	for s := range report.All() {
		fmt.Printf("%s=%s (%s)\n", s.Name, s.Value, s.Origin)
	}
	// Output:
	// WORKERS=4 (environment, alias THREADS)
	// SUFFIX=[empty] (environment)
	// KEEP=168h0m0s (default)
	// QUOTAS=[set] (environment)
}

func ExampleWithParser() {
	type Config struct {
		Alert []*mail.Address `env:"ALERT"`
	}
	cfg, err := config.Load[Config](
		config.WithParser(mail.ParseAddress),
		config.WithEnv(map[string]string{"ALERT": "Ops <ops@example.com>, dev@example.com"}),
	)
	fmt.Println(cfg.Alert, err)
	// Output: ["Ops" <ops@example.com> <dev@example.com>] <nil>
}

func ExampleStrict() {
	_, err := config.Load[Pool](config.WithPrefix("APP_"), config.Strict(),
		config.WithEnv(map[string]string{"APP_POOL_IDEL": "4"}))
	fmt.Println(err)
	// Output: config: APP_POOL_IDEL  unknown: the program has no such setting; hint: did you mean APP_POOL_IDLE?
}

func dropTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

func ExampleWithReport() {
	logger := slog.New(slog.NewJSONHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: dropTime}))
	type Config struct {
		Port int    `env:"PORT" envDefault:"8080"`
		DSN  string `env:"DSN"`
	}
	vars := config.WithEnv(map[string]string{"DSN": "app:hunter2@db"})

	var report config.Report
	if _, err := config.Load[Config](vars, config.WithReport(&report)); err != nil {
		log.Fatal(err)
	}
	logger.Info("starting", "config", &report)
	// Output:
	// {"level":"INFO","msg":"starting","config":{"PORT":{"origin":"default","value":"8080"},"DSN":{"origin":"environment","value":"[set]"}}}
}

type Service struct {
	Timeout  time.Duration         `env:"TIMEOUT" envDefault:"5s" envMax:"1m" envDoc:"Limit on one request"`
	Database config.Secret[string] `env:"DATABASE,required" envDoc:"Where orders are stored"`
}

func ExampleVars_WriteUsage() {
	vars, err := config.Describe[Service](config.WithPrefix("APP_"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Environment:")
	_ = vars.WriteUsage(os.Stdout)
	// Output:
	// Environment:
	//   APP_TIMEOUT
	//         Limit on one request
	//         duration (at most 1m); default "5s"
	//   APP_DATABASE
	//         Where orders are stored
	//         string; required; secret, or set APP_DATABASE_FILE
}

func ExampleVars_WriteDotenv() {
	vars, err := config.Describe[Service](config.WithPrefix("APP_"))
	if err != nil {
		log.Fatal(err)
	}
	_ = vars.WriteDotenv(os.Stdout)
	// Output:
	// # Limit on one request
	// # duration (at most 1m)
	// APP_TIMEOUT=5s
	//
	// # Where orders are stored
	// # string; required; secret, or set APP_DATABASE_FILE
	// APP_DATABASE=
}
