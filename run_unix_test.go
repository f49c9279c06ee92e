//go:build unix

package prumo_test

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/logctx"
)

// asProgram is the main function of the process that the test below starts.
func asProgram(mode string) {
	app := &prumo.Service{Addr: "127.0.0.1:0", Linger: time.Hour}
	if mode != "lingers" {
		app.Linger = time.Millisecond
	}
	app.Go("outbox", func(ctx context.Context) error {
		slog.InfoContext(logctx.WithID(ctx, "r1"), "from the default logger")
		if mode == "fails" {
			return errors.New("disk full")
		}
		return nil
	})
	app.Main()
}

func TestMainRunsUntilASignal(t *testing.T) {
	if mode := os.Getenv("PROGRAM_MODE"); mode != "" {
		asProgram(mode)
		return
	}
	tests := []struct {
		name, mode string
		signals    map[string]os.Signal // by the line to wait for
		exitCode   int
	}{
		{"SIGTERM", "brief", map[string]os.Signal{"listening": syscall.SIGTERM}, 0},
		{"Ctrl-C skips the linger", "lingers", map[string]os.Signal{"listening": os.Interrupt}, 0},
		{"a second signal kills", "lingers", map[string]os.Signal{"listening": syscall.SIGTERM, "stopping": syscall.SIGTERM}, -1},
		{"a failure", "fails", nil, 1},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestMainRunsUntilASignal$")
			cmd.Env = append(os.Environ(), "PROGRAM_MODE="+tt.mode)
			stderr, _ := cmd.StderrPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			var log strings.Builder
			for lines := bufio.NewScanner(stderr); lines.Scan(); {
				log.WriteString(lines.Text() + "\n")
				for msg, sig := range tt.signals {
					if strings.Contains(lines.Text(), "msg="+msg) {
						_ = cmd.Process.Signal(sig)
					}
				}
			}
			_ = cmd.Wait()
			if got := cmd.ProcessState.ExitCode(); got != tt.exitCode || ctx.Err() != nil {
				t.Errorf("exit code %d, want %d; log:\n%s", got, tt.exitCode, &log)
			}
			if tt.exitCode >= 0 && !strings.Contains(log.String(), "request_id=r1") {
				t.Errorf("the default logger adds no id:\n%s", &log)
			}
		})
	}
}
