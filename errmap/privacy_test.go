package errmap_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prumo/prumo/errmap"
)

// hiddenText hides its text from loggers that ask it how to be printed.
type hiddenText struct{ error }

func (s hiddenText) Unwrap() error              { return s.error }
func (hiddenText) MarshalJSON() ([]byte, error) { return []byte("{}"), nil }
func (hiddenText) LogValue() slog.Value         { return slog.StringValue("") }

// A treeMaker builds random error trees, and remembers the secrets in them.
type treeMaker struct {
	*rand.Rand
	secrets []string
}

func (f *treeMaker) secret() string {
	f.secrets = append(f.secrets, fmt.Sprintf("secret%dx", len(f.secrets)))
	return f.secrets[len(f.secrets)-1]
}

func (f *treeMaker) tree(depth int) error {
	if depth == 0 {
		if f.IntN(2) == 0 {
			return errors.New(f.secret())
		}
		leaves := []error{
			errDuplicate, &invalid{"public"}, alias{}, context.Canceled, context.DeadlineExceeded,
			&http.MaxBytesError{}, hinted{wait: time.Second}, (*invalid)(nil), (*scripted)(nil), &scripted{text: boom[string]},
		}
		return leaves[f.IntN(len(leaves))]
	}
	branch := func() error { return f.tree(f.IntN(depth)) }
	switch f.IntN(5) {
	case 0:
		return fmt.Errorf("%s: %w", f.secret(), branch())
	case 1:
		return fmt.Errorf("%w: %s: %w", branch(), f.secret(), branch())
	case 2:
		return errors.Join(branch(), branch(), branch())
	case 3:
		return list{branch(), nil, branch()}
	default:
		return hiddenText{branch()}
	}
}

func TestUnmappedTextReachesTheLogAndNeverTheCaller(t *testing.T) {
	statuses := map[int]int{}
	for seed := range uint64(2000) {
		f := treeMaker{Rand: rand.New(rand.NewPCG(seed, 0))}
		err := f.tree(f.IntN(5))

		var log, seen strings.Builder
		m, _ := newMapper()
		m.Logger = slog.New(slog.NewJSONHandler(&log, nil))
		w := httptest.NewRecorder()
		m.Handler(func(http.ResponseWriter, *http.Request) error {
			if seed%10 == 0 {
				panic(err)
			}
			return err
		}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		statuses[w.Code]++

		if lines := strings.Count(log.String(), "\n"); lines != 1 {
			t.Fatalf("seed %d: logged %d lines, want 1", seed, lines)
		}
		for _, secret := range f.secrets {
			// fmt.Errorf drops the text of a cause whose Error method panics.
			if !strings.Contains(log.String(), secret) && !strings.Contains(log.String(), "PANIC=") {
				t.Fatalf("seed %d: %s is missing from the log: %s", seed, secret, &log)
			}
		}
		m.Exit(t.Context(), &seen, err)
		fmt.Fprint(&seen, w.Header(), w.Body, m.Translate(err))
		if strings.Contains(seen.String(), "secret") {
			t.Fatalf("seed %d: the caller saw %s", seed, &seen)
		}
	}
	for _, status := range []int{409, 413, 422, 500, 503, 504} {
		if statuses[status] == 0 {
			t.Errorf("no tree gave status %d, so the test covers too little: %v", status, statuses)
		}
	}
}

func TestSharedBranchesCannotBlowUpTheSearch(t *testing.T) {
	err := errDuplicate
	for range 64 {
		err = list{err, err}
	}
	if got := new(errmap.Mapper).Translate(err); got.Status != 500 {
		t.Errorf("status = %d, want 500", got.Status)
	}
}
