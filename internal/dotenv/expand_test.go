package dotenv

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func nested(depth int) string {
	return "A=" + strings.Repeat("${NO:-", depth) + "x" + strings.Repeat("}", depth)
}

// goodExpansions gives the value of A.
var goodExpansions = []struct{ name, text, want string }{
	{"plain references", "A=$SET.${SET}x$EMPTY", "s.sx"},
	{"an earlier line", "B=1\nA=\"$B\"\nB=2", "1"},
	{"its own earlier value", "A=1\nA=${A}2", "12"},
	{"the environment wins", "SET=file\nEMPTY=file\nA=$SET$EMPTY", "s"},
	{"inserted text is not expanded again", "B='$SET'\nA=$RAW $B", "${SET}$$ $SET"},
	{"default if empty", "A=${SET:-x} ${EMPTY:-x} ${NO:-x}", "s x x"},
	{"default if unset", "A=${SET-x} ${EMPTY-x} ${NO-x}", "s  x"},
	{"alternative if not empty", "A=${SET:+x} ${EMPTY:+x} ${NO:+x}", "x  "},
	{"alternative if set", "A=${SET+x} ${EMPTY+x} ${NO+x}", "x x "},
	{"required", "A=${SET:?x}${EMPTY?x}", "s"},
	{"an unused default is not expanded", "A=${SET:-$NO}", "s"},
	{"a default replaces an unset reference", "B=$NO\nA=${B:-x}", "x"},
	{"braces in a default", `A=${NO:-{"a":{}}}!`, `{"a":{}}!`},
	{"nested to the limit", nested(maxDepth), "x"},
	{"literal dollars", "A=$1 $ $(x) $", "$1 $ $(x) $"},
	{"escaped dollars", `A="\$\$ \${SET} ${NO:-\$}"`, "$$ ${SET} $"},
	{"$$ in an unused default", "A=${SET:-$$}", "s"},
	{"a Windows path with no escape", `A="C:\Users"`, `C:\Users`},
	{"escapes", `A="\$SET\r\n\0101\\$SET\d"`, "$SET\r\nA\\s\\d"},
	{"single quotes", `A='it\'s ${SET} \\'`, `it's ${SET} \\`},
	{"a name alone", "A=1\nA\nexport B\n", "1"},
	{"YAML", "a[0]: x\nB:\nA: b=c: d", "b=c: d"},
}

var badExpansions = []struct{ name, text, want string }{
	{"unclosed", "\nA=${hunter2", "f:2: a ${ is never closed"},
	{"unclosed default", "A=${PW:-${hunter2}", "f:1: a ${ is never closed"},
	{"closed on a later line", "A=\"${PW:-hunter2\n}\"", "f:1: a ${ is never closed"},
	{"no name", "A=${}hunter2", "f:1: a ${…} is not valid"},
	{"a colon alone", "A=${hunter2:}", "f:1: a ${…} is not valid"},
	{"a shell's operator", "A=${PW:=hunter2}", "f:1: a ${…} is not valid"},
	{"required", "A=${hunter2?$PW}", "f:1: a name that ${…?…} requires has no value"},
	{"required and empty", "A=${EMPTY:?hunter2}", "f:1: a name that ${…?…} requires has no value"},
	{"a line that uses a broken line", "B='hunter2\nA=${B:?}", "f:1: the quote is never closed"},
	{"an INI section", "[hunter2]", `f:1: expected NAME=value, but the line has no "="`},
	{"too deep", nested(maxDepth + 1), "f:1: the references are nested deeper than the limit of 32"},
	{"far too deep", nested(100_000), "f:1: the references are nested deeper than the limit of 32"},
	{"doubling", "A=$PW\n" + strings.Repeat("A=$A$A\n", 100), "f:22: the references insert more than the limit of 16 MiB"},
	{"many copies", "A=" + strings.Repeat("x", 1<<19) + strings.Repeat("\nB=$A", 33), "f:34: the references insert more than the limit of 16 MiB"},
}

func TestExpansion(t *testing.T) {
	for _, tt := range goodExpansions {
		t.Run(tt.name, func(t *testing.T) {
			for _, text := range asSaved(tt.text) {
				vars, errs := parse(text)
				if got := vars["A"]; got.Value != tt.want || got.Doubt != nil || errs != nil {
					t.Errorf("%q gives %+v, %v; want %q", text, got, errs, tt.want)
				}
			}
		})
	}
}

func TestExpansionErrorsGiveLineAndCauseButNoContent(t *testing.T) {
	for _, tt := range badExpansions {
		t.Run(tt.name, func(t *testing.T) {
			_, got := parse(tt.text)
			if len(got) != 1 || located(got[0]) != tt.want || strings.Contains(got[0].Hint, "hunter2") {
				t.Errorf("errors = %v, want %q", got, tt.want)
			}
		})
	}
}

func TestADoubtMarksTheValuesThatUseIt(t *testing.T) {
	for name, value := range map[string]string{"unset name": "a$NO", "two dollars": "a$$b", "Windows path": `"C:\temp"`} {
		t.Run(name, func(t *testing.T) {
			r := newTestReader()
			r.Read("first", "\nA="+value)
			vars, errs := r.Read("second", "B=$A\nC=${A:+c}\nD=$LATER\nLATER=1\nA=a\nE=$A")
			got := map[string]string{}
			for name, v := range vars {
				if v.Doubt != nil {
					got[name] = v.Doubt.At
				}
			}
			if diff := cmp.Diff(map[string]string{"B": "first:2", "D": "second:3"}, got); diff != "" || errs != nil {
				t.Errorf("errors %v; doubts (-want +got):\n%s", errs, diff)
			}
		})
	}
}
