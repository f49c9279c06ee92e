package checks

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const root = "../.."

// files returns the contents of the repository's files whose names end in
// suffix, by path from its root.
func files(t *testing.T, suffix string) map[string]string {
	t.Helper()
	repository, contents := os.DirFS(root), map[string]string{}
	err := fs.WalkDir(repository, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.Type().IsRegular() && strings.HasSuffix(path, suffix):
			data, err := fs.ReadFile(repository, path)
			contents[path] = string(data)
			return err
		}
		return nil
	})
	if err != nil || len(contents) == 0 {
		t.Fatalf("found %d files that end in %q: %v", len(contents), suffix, err)
	}
	return contents
}
