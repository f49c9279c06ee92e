package logctx

import (
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/prumo/prumo/internal/redact"
)

// Redact returns a function for [slog.HandlerOptions.ReplaceAttr] that prints
// "[redacted]" for each attribute with one of the given keys, in any letter
// case and at any depth of groups. If a group has such a key, all its members
// are redacted.
//
// It matches keys only, and does not look inside messages, maps or structs.
func Redact(keys ...string) func(groups []string, a slog.Attr) slog.Attr {
	keys = slices.Clone(keys)
	secret := func(key string) bool {
		return slices.ContainsFunc(keys, func(k string) bool { return strings.EqualFold(k, key) })
	}
	return func(groups []string, a slog.Attr) slog.Attr {
		if (secret(a.Key) || slices.ContainsFunc(groups, secret)) && !a.Equal(slog.Attr{}) {
			a.Value = slog.StringValue("[redacted]")
		}
		return a
	}
}

// mayHaveURL reports whether v is one that [withoutSecrets] looks at.
func mayHaveURL(v slog.Value) bool {
	if v.Kind() != slog.KindAny {
		return false
	}
	switch v.Any().(type) {
	case *redact.Error:
		return false
	case error, *url.URL:
		return true
	}
	return false
}

// withoutSecrets replaces an error or a URL that has credentials or a query.
func withoutSecrets(x any) any {
	if !mayHaveURL(slog.AnyValue(x)) {
		return x
	}
	text := fmt.Sprint(x) // it survives a nil pointer
	clean := redact.URLs(text)
	if clean == text {
		return x
	}
	if err, ok := x.(error); ok {
		return &redact.Error{Text: clean, Err: err}
	}
	return clean
}

// redactStrings changes a snapshot in place.
func redactStrings(attrs []slog.Attr) []slog.Attr {
	for i, a := range attrs {
		switch a.Value.Kind() {
		case slog.KindString:
			attrs[i].Value = slog.StringValue(redact.URLs(a.Value.String()))
		case slog.KindGroup:
			redactStrings(a.Value.Group())
		}
	}
	return attrs
}
