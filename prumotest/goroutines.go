package prumotest

import (
	"fmt"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"strings"
)

// A goroutine is one entry of [runtime.Stack].
type goroutine struct {
	id, state, bubble string
	parent            string  // the id of the goroutine that started it
	frames            []frame // innermost first; the last is the go statement
}

type frame struct{ function, line string }

var goroutineHeader = regexp.MustCompile(`^goroutine (\d+) [^[]*\[([^,\]]+)(?:.*synctest bubble (\d+))?`)

// goroutines returns those of the world's bubble, and the rest of the process's.
// It leaves the caller out.
func (w *World) goroutines() (inside, outside []goroutine) {
	w.mu.Lock()
	bubble := w.bubble
	w.mu.Unlock()
	for _, g := range parseStacks(stacks(true))[1:] {
		if g.bubble != "" && g.bubble == bubble {
			inside = append(inside, g)
		} else {
			outside = append(outside, g)
		}
	}
	return inside, outside
}

func currentGoroutine() goroutine { return parseStacks(stacks(false))[0] }

func stacks(all bool) string {
	for size := 64 << 10; ; size *= 8 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, all); n < size {
			return string(buf[:n])
		}
	}
}

func parseStacks(text string) (all []goroutine) {
	for entry := range strings.SplitSeq(text, "\n\n") {
		lines := strings.Split(entry, "\n")
		header := goroutineHeader.FindStringSubmatch(lines[0])
		if header == nil {
			continue
		}
		g := goroutine{id: header[1], state: header[2], bubble: header[3]}
		for i := 2; i < len(lines); i++ {
			if _, parent, ok := strings.Cut(lines[i], " in goroutine "); ok {
				g.parent = parent
			}
			if line, ok := strings.CutPrefix(lines[i], "\t"); ok {
				line, _, _ = strings.Cut(line, " +0x")
				g.frames = append(g.frames, frame{functionName(lines[i-1]), line})
			}
		}
		all = append(all, g)
	}
	return all
}

// functionName removes the arguments from a call, and the parent from a go statement.
func functionName(line string) string {
	if name, ok := strings.CutPrefix(line, "created by "); ok {
		name, _, _ = strings.Cut(name, " in goroutine ")
		return name
	}
	return line[:max(strings.LastIndex(line, "("), 0)]
}

func (g goroutine) durable() bool   { return strings.Contains(g.state, "(durable)") }
func (g goroutine) inSyscall() bool { return strings.HasPrefix(g.state, "syscall") }

// busy reports whether g has work to do. The receiver of signals is always in a system call.
func (g goroutine) busy() bool {
	return strings.HasPrefix(g.state, "runn") || g.state == "preempted" || strings.HasPrefix(g.state, "GC assist") ||
		g.inSyscall() && len(g.frames) > 0 && !strings.HasPrefix(g.frames[0].function, "os/signal.")
}

// own returns the innermost frame outside the standard library and this package, or nil.
func (g goroutine) own() *frame {
	for i, f := range g.frames {
		if f.own() {
			return &g.frames[i]
		}
	}
	return nil
}

func (f frame) own() bool {
	if strings.HasPrefix(f.function, reflect.TypeFor[World]().PkgPath()+".") {
		return false
	}
	// A module's path need not have a dot, so only the file tells its packages from
	// the standard ones. With -trimpath, the files of those begin with no folder.
	pc := reflect.ValueOf(strings.Fields).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	if root := strings.TrimSuffix(file, "strings/strings.go"); root != "" {
		return !strings.HasPrefix(f.line, root)
	}
	first, _, _ := strings.Cut(f.line, "/")
	return strings.Contains(first, ".") || strings.Contains(f.line, "_test.go:")
}

func (f frame) String() string { return fmt.Sprintf("%s (%s)", f.line, path.Base(f.function)) }

// place returns the line of the user's at which g waits or, if it has none, the
// function that g runs.
func (g goroutine) place() string {
	if f := g.own(); f != nil {
		return f.String()
	}
	if len(g.frames) < 2 {
		return "goroutine " + g.id
	}
	return g.frames[len(g.frames)-2].String()
}

// listPlaces has a line for each of the first few places at which goroutines wait.
func listPlaces(gs []goroutine) string {
	const shown = 8
	var places []string
	counts := map[string]int{}
	for _, g := range gs {
		place := g.place()
		if counts[place]++; counts[place] == 1 {
			places = append(places, place)
		}
	}
	var out strings.Builder
	for _, place := range places[:min(shown, len(places))] {
		fmt.Fprintf(&out, "\n    %d × %s", counts[place], place)
	}
	if len(places) > shown {
		fmt.Fprintf(&out, "\n    and at %d more places", len(places)-shown)
	}
	return out.String()
}
