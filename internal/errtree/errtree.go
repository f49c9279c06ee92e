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

// Find returns the first E in err's tree that match accepts. errors.As is not enough:
// its first E may be a wrapper that does not match, or only one branch of a join.
func Find[E any](err error, match func(E) bool) (found E, ok bool) {
	ok = Walk(err, func(err error) Step {
		if e, isE := As[E](err); isE && match(e) {
			found = e
			return Stop
		}
		return Continue
	})
	return found, ok
}

// Has reports whether [Find] finds an error.
func Has[E any](err error, match func(E) bool) bool {
	_, ok := Find(err, match)
	return ok
}

type timeouter interface{ Timeout() bool }

// Timeout reports whether any error in err's tree says that it is a timeout.
func Timeout(err error) bool { return Has(err, timeouter.Timeout) }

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
