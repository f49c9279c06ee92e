package prumotest_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prumo/prumo/prumotest"
)

// underLoad sends a few overlapping requests to h.
func underLoad(t *testing.T, h http.HandlerFunc) {
	prumotest.Run(t, func(_ *testing.T, w *prumotest.World) {
		w.Serve("orders", h)
		w.Load(prumotest.Load{URL: "http://orders", Burst: 3})
	})
}

// A mistake is a test that must fail. In want, @name stands for the line that has
// the comment "// @name".
type mistake struct {
	test func(t *testing.T)
	want []string
}

var mistakes = map[string]mistake{
	"mutex": {func(t *testing.T) {
		var mu sync.Mutex
		underLoad(t, func(http.ResponseWriter, *http.Request) {
			mu.Lock() // @lock
			defer mu.Unlock()
			time.Sleep(second) // @holder
		})
	}, []string{"stands still", "a mutex:\n.*@lock", "@holder", "still running", "the seed was"}},

	"real server": {func(t *testing.T) {
		server := httptest.NewServer(text("hello"))
		defer server.Close()
		underLoad(t, func(_ http.ResponseWriter, r *http.Request) {
			req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, server.URL, nil)
			if resp, err := http.DefaultClient.Do(req); err == nil { // @do
				resp.Body.Close()
			}
		})
	}, []string{`@do .* dials 127\.0\.0\.1:\d+ with a real socket`}},

	"real socket with no context": {func(t *testing.T) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		underLoad(t, func(http.ResponseWriter, *http.Request) {
			if c, err := net.Dial("tcp", l.Addr().String()); err == nil {
				_, _ = c.Read(make([]byte, 1)) // @read
			}
		})
	}, []string{"a real socket or pipe:\n.*@read", "World.Dial"}},

	"http.Get": {func(t *testing.T) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		underLoad(t, func(http.ResponseWriter, *http.Request) {
			_, _ = http.Get("http://" + l.Addr().String()) // @get
		})
	}, []string{"a real socket", "@get"}},

	"outer context": {func(t *testing.T) {
		done := t.Context().Done()
		underLoad(t, func(http.ResponseWriter, *http.Request) {
			<-done // @outer
		})
	}, []string{"from outside the world:\n.*@outer"}},

	"leak": {func(t *testing.T) {
		underLoad(t, func(http.ResponseWriter, *http.Request) {
			go func() { <-make(chan int) }() // @leak
		})
	}, []string{"goroutines were left.*\n.*3 × .*@leak"}},

	"endless call": {func(t *testing.T) {
		prumotest.Run(t, func(_ *testing.T, w *prumotest.World) {
			w.Port("database").Inject(prumotest.Hang(), 0, forever)
			_ = w.Port("database").Call(context.Background()) // @endless
		})
	}, []string{"will never happen:\n.*@endless"}},

	"early exit": {func(t *testing.T) {
		prumotest.Run(t, func(_ *testing.T, w *prumotest.World) {
			w.Start("orders", func(context.Context, net.Listener) error { return errors.New("no config") })
			time.Sleep(second)
		})
	}, []string{"orders#1 stopped by itself at 0s: no config"}},

	"assertion": {func(t *testing.T) {
		prumotest.RunSeed(t, 42, func(t *testing.T, w *prumotest.World) {
			w.Serve("stock", nil).Inject(prumotest.Errors(503), second, 2*second)
			t.Fatal(w.Load(prumotest.Load{URL: "http://stock", Rate: 20, To: 3 * second}))
		})
	}, []string{`\d+ of \d+ calls succeeded`, "the seed was 42", `(?m)^ *1s +\d+ +0 .*\[stock#1 is failing with 503\] +\d+ × status 503$`, "(?m)^ *2s "}},

	"flawed service": {func(t *testing.T) {
		subject := shopWith("quotes the error", sizes[0])
		subject.Skip = allBut(prumotest.Failures)
		prumotest.Review(t, subject)
	}, []string{"a request fails: internal text in the body\n.*did: .*\n.*saw: .*\n.*change: ", "the seed was"}},

	"bad sample": {func(t *testing.T) {
		prumotest.Review(t, prumotest.Subject{Request: postOrder, Handler: func(context.Context, *prumotest.Env) http.Handler { return http.NotFoundHandler() }})
	}, []string{"the sample request must succeed.*status 404"}},
}

func TestAMistakeFailsTheTestWithItsCause(t *testing.T) {
	const variable = "PRUMOTEST_MISTAKE"
	if name := os.Getenv(variable); name != "" {
		mistakes[name].test(t)
		return
	}
	source, err := os.ReadFile("watchdog_test.go")
	if err != nil {
		t.Fatal(err)
	}
	lineOf := func(mark string) string {
		before, _, _ := strings.Cut(string(source), "// "+mark+"\n")
		return fmt.Sprintf(`watchdog_test\.go:%d`, strings.Count(before, "\n")+1)
	}

	// All at once, as most of them only wait for the watchdog.
	outputs := map[string]func() ([]byte, error){}
	for name := range mistakes {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		cmd.Env = append(os.Environ(), variable+"="+name)
		outputs[name] = sync.OnceValues(cmd.CombinedOutput)
		go func(run func() ([]byte, error)) { _, _ = run() }(outputs[name])
	}
	for name, m := range mistakes {
		t.Run(name, func(t *testing.T) {
			out, err := outputs[name]()
			t.Logf("%s", out)
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 || strings.Contains(string(out), "DATA RACE") {
				t.Errorf("the test ended with %v, want a plain failure", err)
			}
			for _, want := range m.want {
				if want = regexp.MustCompile(`@\w+`).ReplaceAllStringFunc(want, lineOf); !regexp.MustCompile(want).Match(out) {
					t.Errorf("the output does not match %q", want)
				}
			}
		})
	}
}

func TestTheWatchdogAllowsAMutexThatIsReleased(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	mu.Lock()
	time.AfterFunc(700*ms, mu.Unlock)
	underLoad(t, func(http.ResponseWriter, *http.Request) {
		mu.Lock()
		defer mu.Unlock()
	})
}
