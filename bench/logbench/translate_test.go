package logbench

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/prumo/prumo/errmap"
)

// The error is wrapped once, and matches the last of 50 rules.
func BenchmarkTranslate(b *testing.B) {
	type entry struct {
		target error
		resp   errmap.Response
	}
	var (
		table  []entry
		mapper errmap.Mapper
	)
	for i := range 50 {
		e := entry{fmt.Errorf("error %d", i), errmap.Response{Status: http.StatusConflict, Message: "conflict"}}
		table = append(table, e)
		mapper.Rules = append(mapper.Rules, errmap.Is(e.target, e.resp))
	}
	err := fmt.Errorf("saving: %w", table[len(table)-1].target)

	byHand := func(err error) errmap.Response {
		for i := range table {
			if errors.Is(err, table[i].target) {
				return table[i].resp
			}
		}
		return errmap.Response{Status: http.StatusInternalServerError}
	}
	run := func(translate func(error) errmap.Response) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if got := translate(err).Status; got != http.StatusConflict {
					b.Fatalf("status = %d, want 409", got)
				}
			}
		}
	}
	b.Run("lib=prumo", run(mapper.Translate))
	b.Run("lib=by-hand", run(byHand))
}
