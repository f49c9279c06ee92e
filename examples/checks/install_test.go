package checks

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

const library = "github.com/prumo/prumo"

// program uses all four packages.
const program = `package main

import (
	"context"
	"fmt"

	"github.com/prumo/prumo/config"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

func main() {
	ctx := logctx.WithID(context.Background(), "req-1")
	err := retry.Do(ctx, retry.Policy{Attempts: 1}, func(context.Context) error {
		return retry.Transient(fmt.Errorf("down"))
	})
	fmt.Print(logctx.ID(ctx), " ", new(errmap.Mapper).Translate(err).Status, " ", config.NewSecret("hunter2"))
}
`

func TestLibraryInstallsAndBringsNothingElse(t *testing.T) {
	if testing.Short() {
		t.Skip("builds programs")
	}
	clone := t.TempDir()
	for path, text := range files(t, "") {
		write(t, filepath.Join(clone, path), text)
	}

	// Each way returns the variables and the go command that get the library.
	ways := map[string]func(t *testing.T) (env, args []string){
		"from a clone": func(*testing.T) (env, args []string) {
			return nil, []string{"mod", "edit", "-replace", library + "=" + clone}
		},
		"from a git URL": func(t *testing.T) (env, args []string) {
			env = []string{"GIT_CONFIG_GLOBAL=" + filepath.Join(t.TempDir(), "config"), "GIT_CONFIG_NOSYSTEM=1"}
			run(t, clone, env, "git", "init", "-b", "main")
			run(t, clone, env, "git", "add", ".")
			run(t, clone, env, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "prumo")
			run(t, clone, env, "git", "config", "--global", "url."+fileURL(clone)+".insteadOf", "https://"+library)
			return append(env, "GOPRIVATE="+library, "GIT_ALLOW_PROTOCOL=file"), []string{"get", library + "@main"}
		},
		"from a module proxy": func(t *testing.T) (env, args []string) {
			var archive bytes.Buffer
			if err := zip.CreateFromDir(&archive, module.Version{Path: library, Version: "v0.1.0"}, clone); err != nil {
				t.Fatal(err)
			}
			proxy := t.TempDir()
			for name, text := range map[string]string{
				"list":        "v0.1.0\n",
				"v0.1.0.info": `{"Version":"v0.1.0"}`,
				"v0.1.0.mod":  files(t, "go.mod")["go.mod"],
				"v0.1.0.zip":  archive.String(),
			} {
				write(t, filepath.Join(proxy, library, "@v", name), text)
			}
			return []string{"GOPROXY=" + fileURL(proxy)}, []string{"get", library + "@v0.1.0"}
		},
	}
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			wayEnv, get := way(t)
			// With an empty cache and no proxy, any other module would fail the build.
			env := slices.Concat([]string{"GOWORK=off", "GOPROXY=off", "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOMODCACHE=" + t.TempDir()}, wayEnv)
			dir := t.TempDir()
			write(t, filepath.Join(dir, "main.go"), program)
			run(t, dir, env, "go", "mod", "init", "service")
			run(t, dir, env, "go", get...)
			run(t, dir, env, "go", "get", ".")

			if got, want := run(t, dir, env, "go", "run", "."), "req-1 503 [redacted]"; got != want {
				t.Errorf("the program printed %q, want %q", got, want)
			}
			text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
			if err != nil {
				t.Fatal(err)
			}
			if mod, err := modfile.Parse("go.mod", text, nil); err != nil || len(mod.Require) != 1 || mod.Require[0].Mod.Path != library {
				t.Errorf("go.mod (%v) should require the library alone:\n%s", err, text)
			}
		})
	}
}

func fileURL(path string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, dir string, env []string, name string, args ...string) (stdout string) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}
