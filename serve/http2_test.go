package serve

import (
	"bytes"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
)

type recordingConn struct {
	net.Conn
	written bytes.Buffer
}

func (c *recordingConn) Write(p []byte) (int, error) { return c.written.Write(p) }

func FuzzGoAwayGoesBetweenFrames(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stream []byte
		var allowed []int
		for range 20 {
			kind, size := []byte{0, 1, settingsFrame, continuationFrame}[random.IntN(4)], random.IntN(3)*random.IntN(150)
			if kind <= 1 {
				allowed = append(allowed, len(stream))
			}
			stream = append(stream, 0, byte(size>>8), byte(size), kind, 0, 0, 0, 0, 1)
			stream = append(stream, make([]byte, size)...)
		}
		allowed = append(allowed, len(stream))

		out := new(recordingConn)
		frames := &frameWriter{conn: &conn{Conn: out, server: new(server)}}
		retireAt := random.IntN(len(stream))
		for at := 0; at < len(stream); {
			n := min(1+random.IntN(20), len(stream)-at)
			frames.retired.Store(at >= retireAt)
			_, _ = frames.Write(stream[at : at+n])
			at += n
		}
		frames.retired.Store(true)
		last := []byte{0, 0, 0, 0, 1, 0, 0, 0, 1}
		_, _ = frames.Write(last)

		before, after, found := bytes.Cut(out.written.Bytes(), []byte(goAwayFrame))
		if !found || !slices.Contains(allowed, len(before)) || !bytes.Equal(slices.Concat(before, after), slices.Concat(stream, last)) {
			t.Errorf("GOAWAY found: %v, at %d; want one, at one of %v", found, len(before), allowed)
		}
	})
}
