package prumotest

import (
	"slices"
	"testing"
)

func FuzzHTTP2RequestsDoNotDependOnHowWritesAreSplit(f *testing.F) {
	headers := func(stream byte) []byte { return []byte{0, 0, 2, 1, 4, 0, 0, 0, stream, 1, 1} }
	f.Add(slices.Concat(headers(1), headers(3), headers(3), headers(5)), uint8(4))
	f.Fuzz(func(t *testing.T, frames []byte, size uint8) {
		var whole, split requestCounter
		want := whole.count(append([]byte(http2Preface), frames...))
		got := split.count([]byte(http2Preface))
		for part := range slices.Chunk(frames, int(size)+1) {
			got += split.count(part)
		}
		if got != want {
			t.Errorf("%d requests in pieces, %d in one write", got, want)
		}
	})
}
