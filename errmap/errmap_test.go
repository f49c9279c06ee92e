package errmap_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/internal/public"
)

func TestTranslate(t *testing.T) {
	type resp = errmap.Response
	var (
		tooLarge = &http.MaxBytesError{Limit: 1}
		wait     = hinted{wait: time.Second}
		waitBusy = hinted{time.Second, errBusy}
	)
	tests := []struct {
		name string
		rule errmap.Rule
		err  error
		want resp
	}{
		{name: "nil", rule: always(duplicate)},
		{name: "unknown", err: errSecret, want: internal},
		{name: "a sentinel", err: errDuplicate, want: duplicate},
		{name: "a sentinel and its cause", err: fmt.Errorf("%w: %w", errDuplicate, errSecret), want: duplicate},
		{name: "a wrapped type", err: fmt.Errorf("hunter2: %w", &invalid{"no total"}), want: resp{Status: 422, Message: "no total"}},
		{name: "a joined type", err: errors.Join(errSecret, &invalid{"no total"}), want: resp{Status: 422, Message: "no total"}},
		{name: "rules go by their order, not the tree's", err: errors.Join(&invalid{"x"}, errDuplicate), want: duplicate},
		{name: "a rule comes before the built-in cases", err: errors.Join(tooLarge, wait, context.DeadlineExceeded, errDuplicate), want: duplicate},
		{name: "a rule that says no", rule: func(error) (resp, bool) { return duplicate, false }, err: errSecret, want: internal},

		{name: "an error with its own response", err: errors.Join(context.DeadlineExceeded, &public.Error{Status: 409, Code: "c", Message: "m", Wait: 1}),
			want: resp{Status: 409, Code: "c", Message: "m", RetryAfter: 1}},
		{name: "too large", err: errors.Join(context.DeadlineExceeded, wait, tooLarge), want: resp{Status: 413}},
		{name: "a hint", err: fmt.Errorf("x: %w", hinted{time.Second, context.DeadlineExceeded}), want: resp{Status: 503, RetryAfter: time.Second}},
		{name: "the longest hint", err: errors.Join(hinted{}, hinted{wait: time.Hour}, wait), want: resp{Status: 503, RetryAfter: time.Hour}},
		{name: "a negative hint", err: hinted{wait: -1}, want: internal},
		{name: "a hint speaks for its cause", err: hinted{0, hinted{time.Second, context.DeadlineExceeded}}, want: resp{Status: 504}},
		{name: "a deadline", err: fmt.Errorf("x: %w", context.DeadlineExceeded), want: resp{Status: 504}},
		{name: "cancelled", err: context.Canceled, want: internal},

		{name: "a hint completes a 429", rule: always(resp{Status: 429}), err: waitBusy, want: resp{Status: 429, RetryAfter: time.Second}},
		{name: "and a 503", rule: always(resp{Status: 503}), err: waitBusy, want: resp{Status: 503, RetryAfter: time.Second}},
		{name: "whose own wait is past", rule: always(resp{Status: 503, RetryAfter: -1}), err: waitBusy, want: resp{Status: 503, RetryAfter: time.Second}},
		{name: "unless negative", rule: always(resp{Status: 503}), err: hinted{wait: -1}, want: resp{Status: 503}},
		{name: "but not a 409", rule: always(resp{Status: 409}), err: waitBusy, want: resp{Status: 409}},
		{name: "and replaces nothing", rule: always(resp{Status: 429, RetryAfter: 5}), err: waitBusy, want: resp{Status: 429, RetryAfter: 5}},

		{name: "status 400", rule: always(resp{Status: 400}), err: errBusy, want: resp{Status: 400}},
		{name: "status 599", rule: always(resp{Status: 599}), err: errBusy, want: resp{Status: 599}},
		{name: "a large batch", err: append(slices.Repeat(list{errSecret}, 99_998), errDuplicate), want: duplicate},
		{name: "too large a batch", err: append(slices.Repeat(list{errSecret}, 99_999), errDuplicate), want: internal},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, log := newMapper()
			if tt.rule != nil {
				m, log = newMapper(tt.rule)
			}
			if diff := cmp.Diff(tt.want, m.Translate(tt.err)); diff != "" {
				t.Errorf("Translate (-want +got):\n%s", diff)
			}
			if len(log.lines) > 0 {
				t.Errorf("Translate logged %v", log.lines)
			}
		})
	}
}

func TestInternalReplacesTheMessageOfThe500Alone(t *testing.T) {
	m := &errmap.Mapper{Internal: "erro interno"}
	if unknown, late := m.Translate(errSecret), m.Translate(context.DeadlineExceeded); unknown.Message != "erro interno" || late.Message != "" {
		t.Errorf(`messages = %q and %q, want "erro interno" and none`, unknown.Message, late.Message)
	}
}

func TestTranslateDoesNotAllocate(t *testing.T) {
	var rules []errmap.Rule
	for i := range 48 {
		rules = append(rules, errmap.Is(fmt.Errorf("error %d", i), duplicate))
	}
	m, _ := newMapper(rules...)
	for name, cause := range map[string]error{
		"an Is rule":                    errDuplicate,
		"an As rule":                    &invalid{"x"},
		"an unknown error":              errSecret,
		"an error that asks for a wait": hinted{wait: 1},
	} {
		t.Run(name, func(t *testing.T) {
			err := errors.Join(errBusy, fmt.Errorf("x: %w", cause))
			if got := testing.AllocsPerRun(1000, func() { m.Translate(err) }); got != 0 {
				t.Errorf("Translate(%v) made %v allocations, want 0", cause, got)
			}
		})
	}
}
