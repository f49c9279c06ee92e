package config

import (
	"cmp"
	"encoding"
	"encoding/json"
	"io/fs"
	"net"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A syntax is one way to write a value as text.
type syntax struct {
	name       string // shown in messages; if empty, the Go type's name is shown
	parse      parser
	hint       func(t reflect.Type, text string) string // why parse failed; may be nil
	verbatim   bool                                     // spaces are part of the value
	json       bool                                     // the text null counts as empty
	reportable bool                                     // the value is unlikely to be a credential, so the report may show it
}

// The syntaxes of the kinds of type.
var (
	stringSyntax = &syntax{name: "string", parse: parseString, verbatim: true}
	bytesSyntax  = &syntax{name: "string", parse: parseBytes, verbatim: true}
	boolSyntax   = &syntax{name: "boolean (true or false)", parse: parseBool, reportable: true}
	intSyntax    = &syntax{name: "integer", parse: parseInt, hint: intHint, reportable: true}
	floatSyntax  = &syntax{name: "number", parse: parseFloat, hint: commaHint, reportable: true}
	textSyntax   = &syntax{parse: parseText, hint: typeHint}
)

// typeSyntaxes has the types that are not written as others of their kind are.
var typeSyntaxes = map[reflect.Type]*syntax{
	reflect.TypeFor[time.Duration]():    {name: "duration", parse: parseDuration, hint: durationHint, reportable: true},
	reflect.TypeFor[url.URL]():          {name: "URL", parse: parseURL, hint: urlHint},
	reflect.TypeFor[time.Location]():    {name: "time zone name", parse: parseLocation, hint: typeHint},
	reflect.TypeFor[fs.FileMode]():      {name: "file mode", parse: parseFileMode, hint: typeHint, reportable: true},
	reflect.TypeFor[net.HardwareAddr](): {name: "MAC address", parse: parserOf(net.ParseMAC)},
	reflect.TypeFor[net.IPMask]():       {name: "network mask, such as 255.255.255.0", parse: parseNetmask},
}

var unitNames = map[string]string{
	"ns": "nanoseconds", "us": "microseconds", "µs": "microseconds", "ms": "milliseconds",
	"s": "seconds", "m": "minutes", "h": "hours", "d": "days",
}

// durationIn returns the syntax of a duration that may also be a bare number of the unit.
func durationIn(unit string) *syntax {
	parse, units := parseDuration, "m and h"
	if unit == "d" {
		parse, units = parseDays, "m, h and d"
	}
	return &syntax{
		name:  "duration or number of " + unitNames[unit],
		parse: func(dst reflect.Value, text string) bool { return parse(dst, withUnit(text, unit)) },
		hint: func(t reflect.Type, text string) string {
			return strings.Replace(durationHint(t, withUnit(text, unit)), "m and h", units, 1)
		},
		reportable: true,
	}
}

func withUnit(text, unit string) string {
	if decimal.MatchString(text) {
		return text + unit
	}
	return text
}

// jsonSyntax returns the syntax of the json option for the type t.
func jsonSyntax(t reflect.Type, strict bool) *syntax {
	s := &syntax{name: "JSON value", hint: jsonHint, json: true}
	switch kind := t.Kind(); {
	case unmarshalsItself(t):
	case kind == reflect.Struct, kind == reflect.Map:
		s.name = "JSON object"
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		s.name = "JSON array"
	}
	s.parse = func(dst reflect.Value, text string) bool {
		decoder := json.NewDecoder(strings.NewReader(text))
		if strict {
			decoder.DisallowUnknownFields()
		}
		// Decode alone would ignore text after the first value.
		return json.Valid([]byte(text)) && callSafely(func() error { return decoder.Decode(dst.Addr().Interface()) })
	}
	return s
}

func unmarshalsItself(t reflect.Type) bool {
	ptr := reflect.PointerTo(t)
	return ptr.Implements(reflect.TypeFor[json.Unmarshaler]()) || ptr.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// A scalar is a type that is read from one piece of text.
type scalar struct {
	typ reflect.Type
	*syntax
}

func (s scalar) String() string { return cmp.Or(s.name, s.typ.String()) }

// syntaxOf returns how t is written, or nil if t is not a scalar.
func syntaxOf(t reflect.Type, parsers map[reflect.Type]*syntax) *syntax {
	switch own, kind := cmp.Or(parsers[t], typeSyntaxes[t]), t.Kind(); {
	case own != nil:
		return own
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return textSyntax
	case kind == reflect.String:
		return stringSyntax
	case kind == reflect.Bool:
		return boolSyntax
	case reflect.Int <= kind && kind <= reflect.Uint64:
		return intSyntax
	case kind == reflect.Float32 || kind == reflect.Float64:
		return floatSyntax
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return bytesSyntax
	case kind == reflect.Pointer && t.Elem() == reflect.TypeFor[time.Location]() && parsers[t.Elem()] == nil:
		return typeSyntaxes[t.Elem()] // not a copy, so that time.UTC stays time.UTC
	}
	return nil
}

// A parser stores the value of text in dst, which is zero, and reports whether
// text was valid. It returns no error, because an error could quote the value.
type parser func(dst reflect.Value, text string) bool

// parserOf makes a parser of a function such as [time.ParseDuration].
func parserOf[T any](parse func(string) (T, error)) parser {
	return func(dst reflect.Value, text string) bool {
		return callSafely(func() (err error) {
			*dst.Addr().Interface().(*T), err = parse(text)
			return err
		})
	}
}

func parseString(dst reflect.Value, text string) bool {
	dst.SetString(text)
	return true
}

func parseBytes(dst reflect.Value, text string) bool {
	dst.SetBytes([]byte(text))
	return true
}

func parseBool(dst reflect.Value, text string) bool {
	switch strings.ToLower(text) {
	case "true", "t", "1", "yes", "on":
		dst.SetBool(true)
		return true
	case "false", "f", "0", "no", "off":
		return true
	}
	return false
}

func parseInt(dst reflect.Value, text string) bool {
	if dst.CanUint() {
		n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 64)
		dst.SetUint(n)
		return err == nil && dst.Uint() == n
	}
	n, err := strconv.ParseInt(text, 10, 64)
	dst.SetInt(n)
	return err == nil && dst.Int() == n
}

func parseFloat(dst reflect.Value, text string) bool {
	x, err := strconv.ParseFloat(text, dst.Type().Bits())
	dst.SetFloat(x)
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	underflows := x == 0 && strings.ContainsAny(mantissa, "123456789")
	return err == nil && !underflows && strings.Trim(text, "0123456789+-.eE") == "" // not NaN, Inf, 0x1p4 or 1_0
}

var parseDuration = parserOf(time.ParseDuration)

// parseDays also accepts a number of days at the start, as in 7d or 1d12h.
func parseDays(dst reflect.Value, text string) bool {
	number, rest, found := strings.Cut(text, "d")
	if !found {
		return parseDuration(dst, text)
	}
	if !decimal.MatchString(number) || strings.ContainsAny(rest, "+-") || decimal.MatchString(rest) {
		return false
	}
	// Repeating the hours leaves rounding and overflow to time.ParseDuration.
	digits := strings.TrimLeft(number, "+-")
	sign := strings.TrimSuffix(number, digits)
	return parseDuration(dst, sign+strings.Repeat(digits+"h", 24)+rest)
}

// parseFileMode reads a number with a leading 0 or 0o as chmod does, and any
// other number as the decimal value of an [fs.FileMode].
func parseFileMode(dst reflect.Value, text string) bool {
	text = strings.TrimPrefix(text, "+")
	if !strings.HasPrefix(text, "0") {
		const unusedBits = fs.ModeIrregular - 1 - fs.ModePerm // 750 has some, so it was meant as octal
		return parseInt(dst, text) && fs.FileMode(dst.Uint())&unusedBits == 0
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text), "0o"), 8, 12)
	mode := fs.FileMode(n) & fs.ModePerm
	for bit, flag := range map[uint64]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if n&bit != 0 {
			mode |= flag
		}
	}
	dst.SetUint(uint64(mode))
	return err == nil
}

func parseNetmask(dst reflect.Value, text string) bool {
	mask := net.ParseIP(text)
	if !strings.Contains(text, ":") {
		mask = mask.To4()
	}
	dst.SetBytes(mask)
	return mask != nil
}

func parseLocation(dst reflect.Value, text string) bool {
	loc, err := time.LoadLocation(text)
	if err != nil {
		return false
	}
	if dst.Kind() == reflect.Pointer {
		dst.Set(reflect.ValueOf(loc))
		return true
	}
	_ = loc.String() // time.Local is filled in on first use; a copy made before that is UTC
	dst.Set(reflect.ValueOf(loc).Elem())
	return true
}

func parseText(dst reflect.Value, text string) bool {
	return callSafely(func() error {
		return dst.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	})
}

// callSafely reports whether a function of the user returns nil. It discards the
// error or panic, because the message could quote the value.
func callSafely(call func() error) bool {
	defer func() { _ = recover() }()
	return call() == nil
}

// decimal is digits with, at most, a sign and a point.
var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)$`)
