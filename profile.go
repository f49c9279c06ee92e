package prumo

import (
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"

	"github.com/prumo/prumo/serve"
)

// serveProfile answers as package net/http/pprof does. Importing that package would
// put the profiles on http.DefaultServeMux, which a program may serve in public.
func serveProfile(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	switch profile := pprof.Lookup(name); {
	case name == "profile":
		record(w, r, 30, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case name == "trace":
		record(w, r, 1, trace.Start, trace.Stop)
	case profile == nil:
		http.Error(w, "no such profile; the status page lists them", http.StatusNotFound)
	case r.FormValue("seconds") != "":
		http.Error(w, "this profile is a snapshot; take two, and compare them with pprof's -base", http.StatusBadRequest)
	default:
		if r.FormValue("gc") == "1" {
			runtime.GC()
		}
		debug, _ := strconv.Atoi(r.FormValue("debug"))
		_ = profile.WriteTo(w, debug) // it fails only if the client left
	}
}

// record runs a recorder for the seconds that r asks for.
func record(w http.ResponseWriter, r *http.Request, seconds int, start func(io.Writer) error, stop func()) {
	if n, err := strconv.Atoi(r.FormValue("seconds")); err == nil && n > 0 {
		seconds = n
	}
	if err := start(w); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer stop()
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-r.Context().Done():
	case <-serve.Stopping(r.Context()):
	}
}
