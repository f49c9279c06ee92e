//go:build peers

package behaviour

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

var update = flag.Bool("update", false, "rewrite the tables in "+pagePath)

const (
	pagePath = "README.md"
	password = "hunter2"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A column is a library as it comes. S is the shape that a table gives to all
// of its libraries.
type column[S any] struct {
	library string
	subject S
}

// A row is a situation, and a way to see what a library does in it.
type row[S any] struct {
	situation string
	observe   func(*testing.T, S) string
	options   []option[S]
}

// An option is a library with a setting that bears on one row.
type option[S any] struct {
	library, setting string
	subject          S
}

// checkTable fills in a table, and compares it with the one of that name on the page.
func checkTable[S any](t *testing.T, name string, columns []column[S], rows []row[S]) {
	t.Helper()
	header := []string{"Situation"}
	for _, c := range columns {
		header = append(header, c.library)
	}
	table := line(header) + strings.Repeat("|---", len(header)) + "|\n"
	for _, r := range rows {
		cells := []string{r.situation}
		for _, c := range columns {
			cells = append(cells, r.run(t, c.library, c.subject))
		}
		for _, o := range r.options {
			i := slices.Index(header, o.library)
			if i < 1 {
				t.Fatalf("row %q has an option for %q, which is not a column", r.situation, o.library)
			}
			cells[i] += fmt.Sprintf("<br>*with* %s: %s", o.setting, r.run(t, o.library, o.subject))
		}
		table += line(cells)
	}
	if !t.Failed() {
		checkPage(t, name, table)
	}
}

func (r row[S]) run(t *testing.T, library string, subject S) (cell string) {
	t.Run(r.situation+"/"+library, func(t *testing.T) { cell = r.observe(t, subject) })
	return cell
}

func line(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func checkPage(t *testing.T, name, observed string) {
	t.Helper()
	page, err := os.ReadFile(pagePath)
	if err != nil {
		t.Fatal(err)
	}
	begin, end := "<!-- table: "+name+" -->\n\n", "\n<!-- end -->"
	before, rest, _ := strings.Cut(string(page), begin)
	written, after, ok := strings.Cut(rest, end)
	if !ok {
		t.Fatalf("%s has no %q followed by %q", pagePath, begin, end)
	}
	if *update {
		if err := os.WriteFile(pagePath, []byte(before+begin+observed+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(written, observed); diff != "" {
		t.Errorf("%s is out of date; if the change is right, run this test with -update (-page +observed):\n%s", pagePath, diff)
	}
}

// simulated runs each row on a simulated clock.
func simulated[S any](rows []row[S]) []row[S] {
	for i, r := range rows {
		rows[i].observe = func(t *testing.T, subject S) (cell string) {
			synctest.Test(t, func(t *testing.T) { cell = r.observe(t, subject) })
			return cell
		}
	}
	return rows
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func yesNo(condition bool) string { return either(condition, "yes", "no") }

func inAttempts(n int) string {
	return fmt.Sprintf("%d attempt%s", n, either(n == 1, "", "s"))
}

func code(v any) string { return fmt.Sprintf("`%v`", v) }

func seconds(d time.Duration) string { return fmt.Sprintf("%gs", d.Seconds()) }
