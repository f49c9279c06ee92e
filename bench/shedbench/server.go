package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/prumo/prumo/serve"
	"github.com/prumo/prumo/shed"
)

// The handler that sleeps can do 200 requests a second.
const (
	workers = 8
	sleep   = 40 * time.Millisecond
	steps   = 16
)

// parallelism returns how many requests a handler works on at once.
func parallelism(handler string) int {
	if handler == "cpu" {
		return *procs
	}
	return workers
}

// withServer starts a server process, calls use, and stops the process. It returns
// the process's peak memory.
func withServer(handler, setup string, iterations int, use func(*client)) (mebibytes int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, "-timeout", timeout.String(), "-serve", fmt.Sprintf("%s/%s/%d", handler, setup, iterations))
	cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", *procs))
	cmd.Stderr = os.Stderr
	if _, err := cmd.StdinPipe(); err != nil { // see runServer
		return 0, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	addr, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return 0, fmt.Errorf("the server for %s with %s did not start: %w", handler, setup, err)
	}
	c := newClient("http://" + strings.TrimSpace(addr))
	defer c.CloseIdleConnections()
	use(c)
	return peakMemory(cmd.Process.Pid), nil
}

// peakMemory returns mebibytes, or 0 where there is no /proc.
func peakMemory(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, _ = fmt.Sscan(peak, &kibibytes)
	return kibibytes >> 10
}

// runServer prints its address, and serves until its input closes, so that it
// never outlives the command.
func runServer(out io.Writer) error {
	name, rest, _ := strings.Cut(*child, "/")
	setup, count, _ := strings.Cut(rest, "/")
	iterations, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	handler, err := newHandler(name, iterations)
	if err != nil {
		return err
	}
	if handler, err = protect(setup, handler); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		listener.Close()
	}()
	fmt.Fprintln(out, listener.Addr())
	return http.Serve(listener, serve.Deadline{Timeout: *timeout}.Wrap(handler))
}

func newHandler(name string, iterations int) (http.Handler, error) {
	switch name {
	case "sleep":
		return onWorkers(1, sleep), nil
	case "steps":
		return onWorkers(steps, time.Millisecond), nil
	case "cpu":
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "%x", hash(iterations))
		}), nil
	}
	return nil, fmt.Errorf("no handler is named %q; use sleep, steps or cpu", name)
}

func onWorkers(steps int, each time.Duration) http.Handler {
	busy := make(chan struct{}, workers)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, max(r.ContentLength, 0))
		if _, err := io.ReadFull(r.Body, body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		select {
		case busy <- struct{}{}:
			for range steps {
				time.Sleep(each)
			}
			<-busy
			fmt.Fprint(w, crc32.ChecksumIEEE(body))
		case <-r.Context().Done():
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	})
}

func hash(iterations int) (sum [sha256.Size]byte) {
	for range iterations {
		sum = sha256.Sum256(sum[:])
	}
	return sum
}

// calibrate returns the iterations of hash that take d on a free core.
func calibrate(d time.Duration) int {
	const sample = 10_000
	best := time.Hour
	for range 20 {
		start := time.Now()
		hash(sample)
		best = min(best, time.Since(start))
	}
	return int(sample * d / best)
}

func protect(setup string, next http.Handler) (http.Handler, error) {
	switch setup {
	case "none":
		return next, nil
	case "failsafe":
		return limited(adaptivelimiter.NewWithDefaults[any](), next), nil
	case "failsafe-queue": // the settings that do best in the simulated incidents
		return limited(adaptivelimiter.NewBuilder[any]().WithLimits(1, 2000, 20).
			WithQueueing(1, 3).WithMaxWaitTime(*timeout/10).Build(), next), nil
	case "shed":
		return new(shed.Gate).Wrap(next), nil
	}
	return nil, fmt.Errorf("no setup is named %q; use none, failsafe, failsafe-queue or shed", setup)
}

func limited(limiter failsafe.Policy[any], next http.Handler) http.Handler {
	executor := failsafe.With(limiter)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The limiter adapts better if it measures the requests that time out too.
		err := executor.WithContext(context.WithoutCancel(r.Context())).Run(func() error {
			next.ServeHTTP(w, r)
			return nil
		})
		if err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
}
