package load

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func build(b *testing.B) (binary string) {
	if *prebuilt != "" {
		return *prebuilt
	}
	binary = filepath.Join(b.TempDir(), "pedidosd")
	if out, err := exec.Command("go", "build", "-C", "../../examples", "-o", binary, "./pedidosd").CombinedOutput(); err != nil {
		b.Fatalf("go build: %v\n%s", err, out)
	}
	return binary
}

type service struct {
	pid  int
	addr string
}

// start runs the binary until the benchmark ends. Its log is written, as in
// production, and thrown away.
func start(b *testing.B, binary string, env ...string) service {
	cmd := exec.Command(binary)
	cmd.Dir, cmd.Stderr = b.TempDir(), os.Stderr
	cmd.Env = append([]string{"APP_ENDERECO=127.0.0.1:0"}, env...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		b.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
			b.Error(err)
		}
		if err := cmd.Wait(); err != nil {
			b.Error(err)
		}
	})
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		var line struct{ Endereco string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Endereco != "" {
			go discard(stdout)
			return service{cmd.Process.Pid, line.Endereco}
		}
	}
	b.Fatal("the service did not come up")
	return service{}
}

// discard reads a log to its end. It pauses between reads, since to wake for each
// line would take CPU from the service.
func discard(log io.Reader) {
	for buffer := make([]byte, 64<<10); ; time.Sleep(2 * time.Millisecond) {
		if _, err := log.Read(buffer); err != nil {
			return
		}
	}
}

// peakMiB is the most memory that the process has had resident.
func (s service) peakMiB(b *testing.B) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	if err != nil {
		b.Fatal(err)
	}
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	if _, err := fmt.Sscan(value, &kib); err != nil {
		b.Fatal(err)
	}
	return kib / 1024
}

// cpuTime is the CPU time that a process has used, in user and kernel mode.
func cpuTime(b *testing.B, pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		b.Fatal(err)
	}
	const tick = 10 * time.Millisecond
	fields := strings.Fields(string(stat))
	var user, kernel int64
	if _, err := fmt.Sscan(fields[13]+" "+fields[14], &user, &kernel); err != nil {
		b.Fatal(err)
	}
	return time.Duration(user+kernel) * tick
}
