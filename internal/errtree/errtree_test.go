package errtree_test

import (
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/prumo/prumo/internal/errtree"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type single struct {
	name  string
	cause error
}

func (e single) Error() string { return e.name }
func (e single) Unwrap() error { return e.cause }

type multiple struct {
	name   string
	causes []error
}

func (e multiple) Error() string   { return e.name }
func (e multiple) Unwrap() []error { return e.causes }

var tree = single{"a", multiple{"b", []error{single{"c", errors.New("d")}, nil, single{"e", nil}}}}

func TestWalk(t *testing.T) {
	tests := []struct {
		name    string
		at      string
		step    errtree.Step
		want    string
		stopped bool
	}{
		{"visits depth first", "", errtree.Continue, "abcde", false},
		{"skips a cause but not a sibling", "c", errtree.Skip, "abce", false},
		{"skips all branches", "b", errtree.Skip, "ab", false},
		{"stops inside a branch", "d", errtree.Stop, "abcd", true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var got strings.Builder
			stopped := errtree.Walk(tree, func(err error) errtree.Step {
				got.WriteString(err.Error())
				if err.Error() == tt.at {
					return tt.step
				}
				return errtree.Continue
			})
			if got.String() != tt.want || stopped != tt.stopped {
				t.Errorf("Walk visited %q and returned %v, want %q and %v", &got, stopped, tt.want, tt.stopped)
			}
		})
	}
}

func TestHas(t *testing.T) {
	for name, want := range map[string]bool{"a": true, "e": true, "absent": false} {
		t.Run(name, func(t *testing.T) {
			if got := errtree.Has(tree, func(err error) bool { return err.Error() == name }); got != want {
				t.Errorf("Any = %v, want %v", got, want)
			}
		})
	}
}
