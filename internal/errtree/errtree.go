// Package errtree visits every error in a tree, for the searches that
// [errors.As] cannot do because it stops at the first match.
package errtree

import "slices"

// A Step tells [Walk] how to go on.
type Step int

// The steps.
const (
	Continue Step = iota
	Skip          // leave out the errors that this one wraps
	Stop
)

// Walk calls visit for err and every error that it wraps, in the order of
// [errors.Is]. It reports whether visit stopped it.
func Walk(err error, visit func(error) Step) (stopped bool) {
	for err != nil {
		if step := visit(err); step != Continue {
			return step == Stop
		}
		switch e := err.(type) { //nolint:errorlint // this is the unwrapping
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			return slices.ContainsFunc(e.Unwrap(), func(branch error) bool { return Walk(branch, visit) })
		default:
			return false
		}
	}
	return false
}

// Any reports whether match returns true for err, or for an error that it wraps.
// It stops at the first such error.
func Any(err error, match func(error) bool) bool {
	return Walk(err, func(err error) Step {
		if match(err) {
			return Stop
		}
		return Continue
	})
}

// Find returns the first E in err's tree that match accepts.
func Find[E any](err error, match func(E) bool) (found E, ok bool) {
	ok = Any(err, func(err error) bool {
		e, isE := As[E](err)
		if isE = isE && match(e); isE {
			found = e
		}
		return isE
	})
	return found, ok
}

// As is [errors.AsType] for err itself, without the errors that it wraps.
func As[E any](err error) (e E, ok bool) {
	if e, ok = err.(E); ok {
		return e, true
	}
	if x, ok := err.(interface{ As(any) bool }); ok {
		if target := new(E); x.As(target) {
			return *target, true
		}
	}
	return e, false
}
