package errmap

import "errors"

// A Rule returns the response for an error, or false if it does not know the
// error. Most rules come from [Is] and [As].
//
// A rule written by hand gets the error with all its wrappers, whose text may
// hold anything: it should not copy that text into the response.
type Rule func(error) (Response, bool)

// Is returns a rule that answers r to any error that matches target, as
// [errors.Is] has it.
func Is(target error, r Response) Rule {
	return func(err error) (Response, bool) {
		if errors.Is(err, target) {
			return r, true
		}
		return Response{}, false
	}
}

// As returns a rule for errors of type E, found as by [errors.As]. It calls f
// with the E alone, so the text of whatever wraps it, or is joined to it,
// cannot reach the response. The E's own text is up to f: it may include that
// of a cause.
//
// To decline, f returns the zero Response. The search then goes on to the next
// E in the tree, and after that to the next rule.
func As[E error](f func(E) Response) Rule {
	return func(err error) (resp Response, ok bool) {
		walk(err, func(err error) bool {
			if e, isE := as[E](err); isE {
				resp = f(e)
				ok = !resp.isZero()
			}
			return !ok
		})
		return resp, ok
	}
}

// as is [errors.AsType] for one error, without what it wraps.
func as[E error](err error) (E, bool) {
	e, ok := err.(E) //nolint:errorlint // the caller walks the tree
	if !ok {
		if x, converts := err.(interface{ As(any) bool }); converts {
			var target E
			ok = x.As(&target)
			e = target
		}
	}
	return e, ok
}

func (r Response) isZero() bool {
	return r.Status == 0 && r.Code == "" && r.Type == "" && r.Message == "" && len(r.Fields) == 0 && r.RetryAfter == 0
}
