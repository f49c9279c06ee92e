package config_test

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/prumo/prumo/config"
)

// allocated returns how many bytes f allocates.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestMemoryGrowsLinearly(t *testing.T) {
	// flat returns a load of n required fields, with n variables named by format.
	flat := func(format string) func(n int) func() error {
		return func(n int) func() error {
			fields, vars := make([]reflect.StructField, n), env{}
			for i := range fields {
				fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: reflect.TypeFor[int](),
					Tag: reflect.StructTag(fmt.Sprintf(`env:"VALUE_%04d,required"`, i))}
				vars[fmt.Sprintf(format, i)] = "1"
			}
			ptr := reflect.New(reflect.StructOf(fields)).Interface()
			return func() error {
				return config.LoadInto(ptr, config.WithEnv(vars), config.WithPrefix("A_"), config.Strict(), config.WithReport(new(config.Report)))
			}
		}
	}
	file := func(line string) func(n int) func() error {
		return func(n int) func() error {
			var text strings.Builder
			for i := 0; text.Len() < n<<10; i++ {
				fmt.Fprintf(&text, line, i)
			}
			path := writeFile(t, text.String())
			return func() error {
				return loadError[struct{}](nil, config.WithDotenv(path), config.WithReport(new(config.Report)))
			}
		}
	}
	tests := []struct {
		name    string
		prepare func(n int) func() error
		fails   bool
	}{
		{"variables", flat("A_VALUE_%04d"), false},
		{"misspelt variables", flat("A_VALEU_%04d"), true},
		{"list elements", func(n int) func() error {
			vars := env{}
			for i := range n {
				vars[fmt.Sprintf("S_%d_HOST", i)] = "h"
			}
			return func() error { return loadError[cluster](vars) }
		}, false},
		{"KiB of plain lines", file("NAME_%07d=a value # and a comment\r\n"), false},
		{"KiB of references", file("NAME_%07d=${NAME_0000000:-a value}\n"), false},
		{"KiB of quoted lines", file("NAME_%07d=\"a value\nover two lines\"\n"), false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			cost := func(n int) uint64 {
				load := tt.prepare(n)
				return allocated(func() {
					if err := load(); (err != nil) != tt.fails {
						t.Fatalf("error = %v", err)
					}
				})
			}
			// Linear is about 10 times, give or take how slices and maps round up; quadratic is 100.
			if small, large := cost(100), cost(1000); large > 25*small {
				t.Errorf("100 take %d bytes, but 1000 take %d", small, large)
			}
		})
	}
}
