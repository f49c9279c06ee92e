package logctx

import (
	"net/http"
	"slices"
	"strings"
)

// The headers of https://www.w3.org/TR/trace-context/, and their size limits.
const (
	traceparentHeader = "Traceparent"
	tracestateHeader  = "Tracestate"
	maxTraceparent    = 512
	maxTracestate     = 4096
)

// A trace holds the caller's trace headers. This package starts no spans, so
// it forwards them unchanged. The zero trace is no trace.
type trace struct{ parent, state string }

func (t trace) id() string { return t.parent[3:35] }

func readTrace(h http.Header) trace {
	parent := strings.Trim(onlyValue(h[traceparentHeader]), " \t")
	if !validTraceparent(parent) {
		return trace{}
	}
	state := strings.Join(h[tracestateHeader], ",")
	if len(state) > maxTracestate {
		state = cutTracestate(state)
	}
	if !validHeaderValue(state, maxTracestate) {
		state = ""
	}
	return trace{parent, state}
}

// cutTracestate removes whole entries, as the specification asks: those over 128
// bytes first, and then those at the end.
func cutTracestate(state string) string {
	entries, excess := strings.Split(state, ","), len(state)-maxTracestate
	for _, longerThan := range []int{128, 0} {
		for i := len(entries) - 1; i >= 0 && excess > 0; i-- {
			if len(entries[i]) > longerThan {
				excess -= len(entries[i]) + len(",")
				entries[i] = ""
			}
		}
	}
	return strings.Join(slices.DeleteFunc(entries, func(entry string) bool { return entry == "" }), ",")
}

// validTraceparent checks the form version-traceid-parentid-flags. A version
// after 00 may have more fields.
func validTraceparent(s string) bool {
	const size = len("00-") + 32 + len("-") + 16 + len("-00")
	if len(s) < size || !validHeaderValue(s, maxTraceparent) || s[2] != '-' || s[35] != '-' || s[52] != '-' {
		return false
	}
	version, traceID, parentID, flags, more := s[:2], s[3:35], s[36:52], s[53:size], s[size:]
	return lowerHex(version) && version != "ff" &&
		lowerHex(traceID) && !allZeros(traceID) &&
		lowerHex(parentID) && !allZeros(parentID) &&
		lowerHex(flags) &&
		(more == "" || version != "00" && more[0] == '-')
}

func lowerHex(s string) bool { return strings.TrimLeft(s, "0123456789abcdef") == "" }
func allZeros(s string) bool { return strings.TrimLeft(s, "0") == "" }

// onlyValue returns the value of a header, or "" unless it has exactly one.
func onlyValue(values []string) string {
	if len(values) != 1 {
		return ""
	}
	return values[0]
}

// validHeaderValue reports whether s is a header value of 1 to limit bytes. A
// control character would make the HTTP client reject the whole request.
func validHeaderValue(s string, limit int) bool {
	return s != "" && len(s) <= limit &&
		!strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}
