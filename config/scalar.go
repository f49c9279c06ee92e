package config

import (
	"encoding"
	"math"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// A parser stores the value of text in dst, which is zero, and reports whether
// text was valid. It has no error to return, and so none that could leak.
type parser func(dst reflect.Value, text string) bool

// A syntax is how a scalar is written.
type syntax uint8

const (
	foreignSyntax syntax = iota // that of WithParser or UnmarshalText
	stringSyntax
	bytesSyntax
	boolSyntax
	intSyntax
	floatSyntax
	durationSyntax
	urlSyntax
	locationSyntax
)

// A scalar is a type that is read from one piece of text.
type scalar struct {
	typ    reflect.Type
	parse  parser
	syntax syntax
}

// scalarOf returns how to read t, if it is a scalar.
func scalarOf(t reflect.Type, parsers map[reflect.Type]parser) (scalar, bool) {
	if parse, ok := parsers[t]; ok {
		return scalar{t, parse, foreignSyntax}, true
	}
	switch t {
	case reflect.TypeFor[time.Duration]():
		return scalar{t, parseDuration, durationSyntax}, true
	case reflect.TypeFor[url.URL]():
		return scalar{t, parseURL, urlSyntax}, true
	case reflect.TypeFor[time.Location](), reflect.TypeFor[*time.Location]():
		return scalar{t, parseLocation, locationSyntax}, true
	}
	kind := t.Kind()
	mayHaveMethods := kind == reflect.Struct || t.PkgPath() != "" // far cheaper than PointerTo
	if mayHaveMethods && reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return scalar{t, parseText, foreignSyntax}, true
	}
	switch kind {
	case reflect.String:
		return scalar{t, parseString, stringSyntax}, true
	case reflect.Bool:
		return scalar{t, parseBool, boolSyntax}, true
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return scalar{t, parseInt, intSyntax}, true
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return scalar{t, parseUint, intSyntax}, true
	case reflect.Float32, reflect.Float64:
		return scalar{t, parseFloat, floatSyntax}, true
	case reflect.Slice:
		return scalar{t, parseBytes, bytesSyntax}, t.Elem() == reflect.TypeFor[byte]()
	}
	return scalar{}, false
}

// verbatim reports whether spaces are part of the value.
func (s scalar) verbatim() bool { return s.syntax == stringSyntax || s.syntax == bytesSyntax }

// String names the scalar for an operator.
func (s scalar) String() string {
	switch s.syntax {
	case stringSyntax, bytesSyntax:
		return "string"
	case boolSyntax:
		return "boolean (true or false)"
	case intSyntax:
		return "integer"
	case floatSyntax:
		return "number"
	case durationSyntax:
		return "duration"
	case urlSyntax:
		return "URL"
	case locationSyntax:
		return "time zone name"
	default:
		return s.typ.String()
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
	n, err := strconv.ParseInt(text, 10, dst.Type().Bits())
	dst.SetInt(n)
	return err == nil
}

func parseUint(dst reflect.Value, text string) bool {
	n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, dst.Type().Bits())
	dst.SetUint(n)
	return err == nil
}

func parseFloat(dst reflect.Value, text string) bool {
	x, err := strconv.ParseFloat(text, dst.Type().Bits())
	dst.SetFloat(x)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) || strings.ContainsAny(text, "xX_") {
		return false
	}
	// A number too small for its type must not pass for zero.
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	return x != 0 || !strings.ContainsAny(mantissa, "123456789")
}

func parseDuration(dst reflect.Value, text string) bool {
	d, err := time.ParseDuration(text)
	dst.SetInt(int64(d))
	return err == nil
}

func parseURL(dst reflect.Value, text string) bool {
	u, err := url.Parse(text)
	if err != nil || lacksScheme(u) {
		return false
	}
	*dst.Addr().Interface().(*url.URL) = *u
	return u.Host != "" || u.Scheme != "http" && u.Scheme != "https"
}

// lacksScheme is also true for localhost:8080, where url.Parse takes the host
// for a scheme.
func lacksScheme(u *url.URL) bool {
	port, _, _ := strings.Cut(u.Opaque, "/")
	return u.Scheme == "" || isDigits(port)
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
	return succeeds(func() error {
		return dst.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	})
}

// succeeds reports whether foreign code returns nil. It swallows a panic, whose
// message could show the value as well as an error's could.
func succeeds(foreign func() error) bool {
	defer func() { _ = recover() }()
	return foreign() == nil
}

func isDigits(s string) bool {
	return s != "" && strings.Trim(s, "0123456789") == ""
}

// isDecimal reports whether s is digits with, at most, a sign and a point.
func isDecimal(s string) bool {
	if strings.HasPrefix(s, "+") || strings.HasPrefix(s, "-") {
		s = s[1:]
	}
	return isDigits(strings.Replace(s, ".", "", 1))
}
