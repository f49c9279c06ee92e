// Command shedbench overloads a real server, and prints what its callers get
// with no protection, with failsafe-go's adaptive limiter, and with a shed.Gate.
// It takes about 100 seconds:
//
//	go run ./bench/shedbench
//
// Each server is a process of its own on loopback. Requests arrive at random,
// whatever the answers do, and their callers give up at the timeout. With -clients,
// that many callers instead ask again as soon as they have an answer, whatever its
// Retry-After says.
//
// The handler "sleep" reads the body and sleeps on a few workers, "steps" takes
// many short steps on them, as a database transaction does, and "cpu" burns CPU.
// Capacity is what the unprotected server does for just enough callers to keep it
// busy. Memory is the peak resident size, beside the peak of that run, on Linux.
//
// The package's benchmarks measure what a Gate costs for each call.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"text/tabwriter"
	"time"
)

var (
	handlers = flag.String("handlers", "sleep,cpu", "the handlers to measure")
	setups   = flag.String("setups", "none,failsafe,failsafe-queue,shed", "the protections to measure")
	load     = flag.Float64("load", 3, "offered load, as a multiple of capacity")
	clients  = flag.Int("clients", 0, "callers that ignore Retry-After, in place of -load")
	body     = flag.Int("body", 0, "bytes in each request")
	length   = flag.Duration("length", 10*time.Second, "of each run")
	timeout  = flag.Duration("timeout", time.Second, "of each request")
	burn     = flag.Duration("burn", 5*time.Millisecond, "CPU time for each request of the cpu handler")
	procs    = flag.Int("procs", max(runtime.NumCPU()/2, 1), "GOMAXPROCS of the server; the load needs the other cores")

	child = flag.String("serve", "", "be the server for handler/setup/iterations (the command uses this itself)")
)

func main() {
	flag.Parse()
	run := compare
	if *child != "" {
		run = runServer
	}
	if err := run(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "shedbench:", err)
		os.Exit(1)
	}
}

func compare(out io.Writer) error {
	offered := fmt.Sprint(*load, "× capacity")
	if *clients > 0 {
		offered = fmt.Sprint(*clients, " clients")
	}
	fmt.Fprintf(out, "%s for %v, timeout %v, server GOMAXPROCS %d. Goodput is a share of capacity.\n\n", offered, *length, *timeout, *procs)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "handler\tcapacity\tsetup\tgoodput\tsecond half: goodput\tp99 of successes\trefused\tlost\tmemory")

	iterations := calibrate(*burn)
	for handler := range strings.SplitSeq(*handlers, ",") {
		var capacity float64
		unloaded, err := withServer(handler, "none", iterations, func(c *client) {
			const length = 2 * time.Second
			capacity = c.closedLoop(2*parallelism(handler), length).count(succeeded) / length.Seconds()
		})
		if err != nil {
			return err
		}
		for setup := range strings.SplitSeq(*setups, ",") {
			var all results
			memory, err := withServer(handler, setup, iterations, func(c *client) {
				if *clients > 0 {
					all = c.closedLoop(*clients, *length)
				} else {
					all = c.openLoop(*load*capacity, *length)
				}
			})
			if err != nil {
				return err
			}
			half, work := all.from(*length/2), capacity*length.Seconds()
			fmt.Fprintf(table, "%s\t%.0f/s\t%s\t%.2f\t%.2f\t%s\t%.0f%%\t%.0f%%\t%d MiB, from %d\n", handler, capacity, setup,
				all.count(succeeded)/work, 2*half.count(succeeded)/work, half.p99(),
				100*half.count(refused)/float64(len(half)), 100*half.count(lost)/float64(len(half)), memory, unloaded)
		}
	}
	return nil
}
