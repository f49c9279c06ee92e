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
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) || strings.ContainsAny(text, "xX_") {
		return false
	}
	return x != 0 || spellsZero(text) // 1e-999 must not pass for zero
}

func spellsZero(number string) bool {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return !strings.ContainsAny(mantissa, "123456789")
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
