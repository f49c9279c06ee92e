package errmap

import (
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"strings"

	"github.com/prumo/prumo/internal/errtree"
)

// A panicError is a recovered panic. It does not wrap the value, so
// that no rule can match it.
type panicError struct{ text, stack string }

// newPanicError must be called by the deferred function that recovered v,
// while the stack still shows where the panic began.
func newPanicError(v any) *panicError {
	p := &panicError{text: fmt.Sprintf("panic: unprintable %T", v), stack: string(debug.Stack())}
	try(func() {
		if err, ok := v.(error); ok {
			v = errorText(err)
		}
		p.text = fmt.Sprint("panic: ", v)
	})
	return p
}

func (p *panicError) Error() string { return p.text }

// catch returns the error of f, or a *panicError if f panics.
func catch(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = newPanicError(v)
		}
	}()
	return f()
}

// try calls f, and reports whether it returned instead of panicking.
func try(f func()) (ok bool) {
	defer func() { _ = recover() }()
	f()
	return true
}

// maxTreeSize limits the errors in one tree. A count also finds cycles, and
// unlike a set of visited errors it needs no memory and no comparable types.
const maxTreeSize = 100_000

var errTreeTooLarge = errors.New("the error wraps itself, or more than 100,000 others")

// validate returns what makes err's tree unsafe to search, or nil. It must run
// before any search: on a cycle, package errors would loop or overflow the stack.
func validate(err error) (bug error) {
	count := 0
	errtree.Walk(err, func(err error) errtree.Step {
		if count++; count > maxTreeSize {
			bug = errTreeTooLarge
			return errtree.Stop
		}
		if isTypedNil(err) {
			bug = fmt.Errorf("a nil %T was used as an error", err)
			return errtree.Skip
		}
		return errtree.Continue
	})
	return bug
}

func isTypedNil(err error) bool {
	v := reflect.ValueOf(err)
	return (v.Kind() == reflect.Pointer || v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.IsNil()
}

// errorText returns err's text, or as much of it as can be had safely.
func errorText(err error) (text string) {
	var bug error
	if try(func() { bug = validate(err) }); errors.Is(bug, errTreeTooLarge) {
		// Error methods call one another, and a stack overflow cannot be recovered.
		return fmt.Sprintf("%T: %v", err, bug)
	}
	if try(func() { text = err.Error() }) {
		return text
	}
	try(func() {
		errtree.Walk(err, func(err error) errtree.Step {
			if try(func() { text += err.Error() + "\n" }) {
				return errtree.Skip
			}
			if text += fmt.Sprintf("%T: Error method panicked\n", err); isTypedNil(err) {
				return errtree.Skip
			}
			return errtree.Continue
		})
	})
	return strings.TrimSuffix(text, "\n")
}
