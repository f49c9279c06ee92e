package logctx

import "net/http"

// RecordRoute returns a handler that runs mux, and then reports the pattern
// that matched to [Middleware]. Put it directly around a mux that gets a copy of
// the request, because the middleware cannot see the pattern on a copy.
// [http.StripPrefix] makes a copy, and so does any middleware that calls
// [http.Request.WithContext].
//
//	mux.Handle("/api/", http.StripPrefix("/api", logctx.RecordRoute(api)))
//
// The route is the pattern as mux has it, without the stripped prefix, or "" if
// none matched. If several calls are nested, the innermost wins. A route given
// to [Annotate] wins over all of them.
func RecordRoute(mux http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a := scopeOf(r.Context()).annotations; a != nil {
			defer func() { a.recordRoute(r.Pattern) }()
		}
		mux.ServeHTTP(w, r)
	})
}

// recordRoute keeps the first route that it is given. That is the innermost,
// because inner handlers return first.
func (a *annotations) recordRoute(pattern string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.route == nil {
		a.route = &pattern
	}
}

// routeOr returns the recorded route, or else pattern.
func (a *annotations) routeOr(pattern string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.route != nil {
		return *a.route
	}
	return pattern
}
