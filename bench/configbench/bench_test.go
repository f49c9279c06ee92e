package configbench

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/config"
)

// service has 20 fields, and only tags that both libraries know.
type service struct {
	Name         string            `env:"NAME,required"`
	Environment  string            `env:"ENVIRONMENT" envDefault:"development"`
	Host         string            `env:"HOST" envDefault:"localhost"`
	Port         int               `env:"PORT" envDefault:"8080"`
	Debug        bool              `env:"DEBUG"`
	ReadTimeout  time.Duration     `env:"READ_TIMEOUT" envDefault:"5s"`
	WriteTimeout time.Duration     `env:"WRITE_TIMEOUT" envDefault:"10s"`
	DatabaseURL  string            `env:"DATABASE_URL,required"`
	MaxConns     int               `env:"MAX_CONNS"`
	IdleConns    int               `env:"IDLE_CONNS"`
	CacheTTL     time.Duration     `env:"CACHE_TTL"`
	CacheSize    int64             `env:"CACHE_SIZE"`
	SampleRate   float64           `env:"SAMPLE_RATE"`
	Tracing      bool              `env:"TRACING"`
	Region       string            `env:"REGION"`
	Bucket       string            `env:"BUCKET"`
	Workers      uint              `env:"WORKERS"`
	Brokers      []string          `env:"BROKERS"`
	Labels       map[string]string `env:"LABELS"`
	Token        string            `env:"TOKEN"`
}

var serviceEnv = map[string]string{
	"NAME": "orders", "ENVIRONMENT": "production", "PORT": "9090", "DEBUG": "false",
	"READ_TIMEOUT": "2s", "DATABASE_URL": "postgres://db.example/orders", "MAX_CONNS": "32",
	"IDLE_CONNS": "8", "CACHE_TTL": "1m30s", "CACHE_SIZE": "1048576", "SAMPLE_RATE": "0.25",
	"TRACING": "true", "REGION": "south", "BUCKET": "invoices", "WORKERS": "16",
	"BROKERS": "a:9092,b:9092,c:9092", "LABELS": "team:orders,tier:1", "TOKEN": "not-a-real-token",
}

// BenchmarkLoad reads the process's environment, as a service does. That holds
// the service's variables and no others, since caarlos0/env pays for each one.
func BenchmarkLoad(b *testing.B) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); name != "" {
			b.Setenv(name, "") // restores it afterwards
			os.Unsetenv(name)
		}
	}
	for name, value := range serviceEnv {
		b.Setenv(name, value)
	}
	compare(b,
		func() (service, error) { return config.Load[service]() },
		env.ParseAs[service])
}

// BenchmarkLoadFromMap reads the same variables from a map, as a test does.
func BenchmarkLoadFromMap(b *testing.B) {
	compare(b,
		func() (service, error) { return config.Load[service](config.WithEnv(serviceEnv)) },
		func() (service, error) { return env.ParseAsWithOptions[service](env.Options{Environment: serviceEnv}) })
}

func compare(b *testing.B, ours, theirs func() (service, error)) {
	got, _ := ours()
	want, _ := theirs()
	if diff := cmp.Diff(want, got); diff != "" {
		b.Fatalf("the libraries do different work (-caarlos0 +prumo):\n%s", diff)
	}
	run(b, "lib=prumo", func() error { _, err := ours(); return err })
	run(b, "lib=caarlos0", func() error { _, err := theirs(); return err })
}

func run(b *testing.B, name string, load func() error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := load(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkGrowthInVariables(b *testing.B) {
	for _, n := range []int{100, 1000} {
		fields := make([]reflect.StructField, n)
		vars := make(map[string]string, n)
		for i := range fields {
			name := fmt.Sprintf("V%04d", i)
			fields[i] = reflect.StructField{Name: name, Type: reflect.TypeFor[int](), Tag: reflect.StructTag(`env:"` + name + `"`)}
			vars[name] = "42"
		}
		t := reflect.StructOf(fields)
		run(b, fmt.Sprintf("vars=%d/lib=prumo", n), func() error {
			return config.LoadInto(reflect.New(t).Interface(), config.WithEnv(vars))
		})
	}
}

func BenchmarkGrowthInDotenv(b *testing.B) {
	for _, kib := range []int{100, 1024} {
		var text strings.Builder
		for i := 0; text.Len() < kib<<10-100; i++ {
			fmt.Fprintf(&text, "# Setting %06d\nPLAIN_%06[1]d=value # note\nQUOTED_%06[1]d=\"a\\tb\"\n", i)
		}
		path := filepath.Join(b.TempDir(), ".env")
		if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
			b.Fatal(err)
		}
		run(b, fmt.Sprintf("KiB=%d/lib=prumo", kib), func() error {
			_, err := config.Load[service](config.WithEnv(serviceEnv), config.WithDotenv(path))
			return err
		})
	}
}
