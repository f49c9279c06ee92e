package checks

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

const library = "github.com/prumo/prumo"

// program uses six of the packages.
const program = `package main

import (
	"context"
	"fmt"

	"github.com/prumo/prumo/config"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/serve"
	"github.com/prumo/prumo/shed"
)

var _ = serve.Deadline{}

func main() {
	ctx := logctx.WithID(context.Background(), "req-1")
	err := new(shed.Gate).Do(ctx, func(ctx context.Context) error {
		return retry.Do(ctx, retry.Policy{Attempts: 1}, func(context.Context) error {
			return retry.Transient(fmt.Errorf("down"))
		})
	})
	fmt.Print(logctx.ID(ctx), " ", new(errmap.Mapper).Translate(err).Status, " ", config.NewSecret("hunter2"))
}
`

func TestLibraryInstallsAsTheREADMESays(t *testing.T) {
	scripts := shellBlocks(t, "README.md", "Install")
	ways := []string{"from a clone", "from a git URL"}
	if len(scripts) != len(ways) {
		t.Fatalf("the README's Install section has %d shell blocks, want one for each of %q", len(scripts), ways)
	}
	for i, way := range ways {
		t.Run(way, func(t *testing.T) {
			u := newUser(t, program)
			u.shell(scripts[i])
			checkInstalled(t, u)
		})
	}
}

func TestLibraryInstallsFromAModuleProxy(t *testing.T) {
	u := newUser(t, program)
	var archive bytes.Buffer
	if err := zip.CreateFromDir(&archive, module.Version{Path: library, Version: "v0.1.0"}, u.clone); err != nil {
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
	// This proxy has no other module, so the build fails if the library needs one.
	u.env = append(u.env, "GOPROXY="+fileURL(proxy))
	u.shell("go get " + library + "@v0.1.0")
	checkInstalled(t, u)
}

func checkInstalled(t *testing.T, u *user) {
	t.Helper()
	if got, want := u.shell("go run ."), "req-1 503 [redacted]"; got != want {
		t.Errorf("the program printed %q, want %q", got, want)
	}
	if got, want := u.requirements(), []string{library}; !slices.Equal(got, want) {
		t.Errorf("go.mod requires %q, want %q", got, want)
	}
}
