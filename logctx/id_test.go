package logctx_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/prumo/prumo/logctx"
)

var idCases = map[string]bool{
	"a":                                    true,
	"--":                                   true,
	"azAZ09._:/+=-":                        true,
	"0b6f2c1e-7d5a-4c3b-9e8f-1a2b3c4d5e6f": true,
	"Root=1-67891233-abcdef012345678912345678": true,
	strings.Repeat("a", 128):                   true,
	strings.Repeat("a", 129):                   false,
	"":                                         false,
	"-":                                        false,
	"a b":                                      false,
	"a,b":                                      false,
	`a"b`:                                      false,
	"a\n":                                      false,
	"ação":                                     false,
}

func TestValidID(t *testing.T) {
	for id, want := range idCases {
		if got := logctx.ValidID(id); got != want {
			t.Errorf("ValidID(%q) = %v, want %v", id, got, want)
		}
	}
}

func FuzzValidID(f *testing.F) {
	for id := range idCases {
		f.Add(id)
	}
	for c := range 256 {
		f.Add(string([]byte{'a', byte(c)}))
	}
	grammar := regexp.MustCompile(`^[A-Za-z0-9._:/+=-]{1,128}$`)
	f.Fuzz(func(t *testing.T, id string) {
		if got, want := logctx.ValidID(id), grammar.MatchString(id) && id != "-"; got != want {
			t.Errorf("ValidID(%q) = %v, want %v", id, got, want)
		}
	})
}

func TestNewIDIsValidAndFresh(t *testing.T) {
	seen := map[string]bool{}
	for range 1000 {
		id := logctx.NewID()
		if !logctx.ValidID(id) || seen[id] {
			t.Fatalf("NewID() = %q, which is invalid or a repeat", id)
		}
		seen[id] = true
	}
}
