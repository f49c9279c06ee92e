//go:build peers

package behaviour

import (
	"fmt"
	"strings"
	"testing"

	"github.com/joho/godotenv"

	"github.com/prumo/prumo/config"
)

// A dotenv returns the value of KEY in a .env file.
type dotenv func(path string) (string, error)

func prumoDotenv(path string) (string, error) {
	cfg, err := config.Load[struct {
		Key string `env:"KEY"`
	}](config.WithEnv(nil), config.WithDotenv(path))
	return cfg.Key, err
}

func TestDotenv(t *testing.T) {
	checkTable(t, "dotenv", []column[dotenv]{
		{"prumo", prumoDotenv},
		{"godotenv", func(path string) (string, error) {
			values, err := godotenv.Read(path)
			return values["KEY"], err
		}},
	}, []row[dotenv]{
		{"`KEY=abc`, saved with CRLF line ends", reading("KEY=abc\r\n"), nil},
		{"`KEY=abc`, saved with a UTF-8 byte order mark", reading("\ufeffKEY=abc\n"), nil},
		{"`KEY=pa$$Word1`", reading("KEY=pa$$Word1\n"), nil},
		{"`KEY='pa$$Word1'`", reading("KEY='pa$$Word1'\n"), nil},
		{"A quote before a password is never closed", reading(`KEY="` + password + "\n"), nil},
		{"`HOST=db`, and then `KEY=${HOST}:80`", reading("HOST=db\nKEY=${HOST}:80\n"), nil},
		{"`KEY=${HOST}:80`, where `HOST` is not set", reading("KEY=${HOST}:80\n"), nil},
		{"`KEY: abc`, as in YAML", reading("KEY: abc\n"), nil},
	})
}

func reading(content string) func(*testing.T, dotenv) string {
	return func(t *testing.T, read dotenv) string {
		for _, name := range []string{"HOST", "W"} { // what an expansion would look up
			unsetenv(t, name)
		}
		value, err := read(writeFile(t, content))
		if err != nil {
			return either(strings.Contains(err.Error(), password), "error, with the password in it", "error")
		}
		return code(fmt.Sprintf("%q", value))
	}
}
