package retry

// outermost returns each E in err's tree that matches and is not wrapped by
// another that does. errors.As will not serve: it stops at the first E, which
// may be a wrapper with nothing to say or just one branch of a join.
func outermost[E any](err error, match func(E) bool) []E {
	if e, ok := as[E](err); ok && match(e) {
		return []E{e}
	}
	var found []E
	switch err := err.(type) { //nolint:errorlint // this is the unwrapping
	case interface{ Unwrap() error }:
		found = outermost(err.Unwrap(), match)
	case interface{ Unwrap() []error }:
		for _, branch := range err.Unwrap() {
			found = append(found, outermost(branch, match)...)
		}
	}
	return found
}

// has reports whether any E in err's tree matches.
func has[E any](err error, match func(E) bool) bool {
	return len(outermost(err, match)) > 0
}

// as is errors.As for err alone, without what it wraps.
func as[E any](err error) (E, bool) {
	if e, ok := err.(E); ok {
		return e, true
	}
	if err, ok := err.(interface{ As(any) bool }); ok {
		var e E // declared here because As moves it to the heap
		if err.As(&e) {
			return e, true
		}
	}
	var none E
	return none, false
}
