package worldbench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/prumo/prumo/prumotest"
)

var measure = flag.Bool("measure", false, "run TestSpeed")

// TestSpeed is a benchmark. It has the form of a test because a world needs a
// [testing.T], as testing/synctest does.
func TestSpeed(t *testing.T) {
	if !*measure {
		t.Skip("needs -measure")
	}
	fmt.Println("| Protocol | Simulated | Times faster than real | Heap kept | For each call |\n|---|--:|--:|--:|--:|")
	for _, protocol := range []struct {
		name      string
		transport func(*prumotest.World) *http.Transport
	}{{"HTTP/1.1", (*prumotest.World).Transport}, {"HTTP/2", (*prumotest.World).TransportHTTP2}} {
		for _, length := range []time.Duration{30 * time.Second, 2 * time.Minute} {
			var calls, kept int
			before, began := heap(), time.Now()
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				w.Serve("inventory", nil).SetCapacity(16, 40*time.Millisecond)
				w.Serve("orders", forward(protocol.transport(w), "http://inventory/"))
				w.Serve("edge", forward(protocol.transport(w), "http://orders/"))
				results := w.Load(prumotest.Load{URL: "http://edge/", Rate: 200, To: length})
				if results.Success() < 1 {
					t.Fatal(results)
				}
				calls = len(results)
				kept = heap() - before
			})
			speed := length.Seconds() / time.Since(began).Seconds()
			fmt.Printf("| %s | %v | %.0f | %.1f MiB | %d B |\n", protocol.name, length, speed, float64(kept)/(1<<20), kept/calls)
		}
	}
}

func forward(transport http.RoundTripper, url string) http.HandlerFunc {
	client := &http.Client{Transport: transport}
	return func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, url, nil)
		resp, err := client.Do(req)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		w.WriteHeader(resp.StatusCode)
		_, _ = io.Copy(w, resp.Body)
	}
}

func heap() int {
	runtime.GC()
	runtime.GC() // empties the sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
