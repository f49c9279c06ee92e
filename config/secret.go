package config

import (
	"fmt"
	"io"
	"log/slog"
	"reflect"
)

const redacted = "[redacted]"

// A Secret holds a value that must stay out of logs. The fmt, slog and
// encoding packages show it as [redacted], or as a bare address where they
// cannot call its methods, as in an unexported field. Only [Secret.Reveal]
// gives the value back. Tools that follow pointers with reflection, such as
// debuggers and cmp.Diff, can still reach it.
//
// A field that holds secrets can also be read from a file: see "Values in files"
// in the package documentation.
//
// The zero Secret holds the zero T. Secrets cannot be compared with ==.
type Secret[T any] struct {
	_ [0]func() // == would compare addresses

	// Given a wrong verb, fmt prints what a *T points to. It never follows a
	// pointer to a pointer.
	value **T
}

// NewSecret returns a Secret that holds v.
func NewSecret[T any](v T) Secret[T] {
	return Secret[T]{value: new(&v)}
}

// Reveal returns the value.
func (s Secret[T]) Reveal() T {
	if s.value == nil {
		var zero T
		return zero
	}
	return **s.value
}

// Equal reports whether both hold deeply equal values. It is meant for tests,
// where go-cmp calls it, and does not run in constant time: check credentials
// with crypto/subtle.
func (s Secret[T]) Equal(other Secret[T]) bool {
	return reflect.DeepEqual(s.Reveal(), other.Reveal())
}

// String returns "[redacted]".
func (Secret[T]) String() string { return redacted }

// Format writes "[redacted]", whatever the verb.
func (Secret[T]) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue returns "[redacted]".
func (Secret[T]) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText returns "[redacted]". JSON and XML encoders use it too.
func (Secret[T]) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// secret gives reflection access to a Secret of any type.
type secret interface{ contents() reflect.Value }

func (s Secret[T]) contents() reflect.Value { return reflect.ValueOf(new(s.Reveal())).Elem() }

// reset gives s a new zero value, and returns that, ready to be set.
func (s *Secret[T]) reset() reflect.Value {
	s.value = new(new(T))
	return reflect.ValueOf(*s.value).Elem()
}

// isSecret reports whether t is a Secret itself, not a struct that embeds one.
func isSecret(t reflect.Type) bool {
	return t.Kind() == reflect.Struct &&
		t.PkgPath() == reflect.TypeFor[secret]().PkgPath() &&
		t.Implements(reflect.TypeFor[secret]())
}

// holdsSecret reports whether t is a Secret, or pointers, slices or maps of one.
func holdsSecret(t reflect.Type) bool {
	for range maxWrappers {
		if k := t.Kind(); k != reflect.Pointer && k != reflect.Slice && k != reflect.Map {
			break
		}
		t = t.Elem()
	}
	return isSecret(t)
}
