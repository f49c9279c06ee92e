package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/prumo/prumo/errmap"
)

// authenticate returns the middleware that guards the routes of /pedidos.
func authenticate(token string, errs *errmap.Mapper) func(http.Handler) http.Handler {
	allowed, refusal := presents(token), "token ausente ou inválido"
	if token == "" {
		allowed, refusal = isDirect, "sem APP_TOKEN, o serviço só atende chamadas diretas desta máquina"
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.Pattern, " /pedidos") && !allowed(r) {
				w.Header().Set("WWW-Authenticate", `Bearer realm="pedidos"`)
				errs.Write(w, r, newPublicError(http.StatusUnauthorized, "nao_autenticado", refusal))
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

// presents returns a test of whether a request has the bearer token.
func presents(token string) func(*http.Request) bool {
	// Digests have a fixed size, so the timing does not reveal the token's length.
	want := sha256.Sum256([]byte(token))
	return func(r *http.Request) bool {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimLeft(token, " ")))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
	}
}

var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

// isDirect reports whether a request to a loopback address was meant by someone on
// this machine. A proxy, or a browser that shows another site, connects from here too.
func isDirect(r *http.Request) bool {
	return IsLoopback((&url.URL{Host: r.Host}).Hostname()) && // a site can point its own name at 127.0.0.1
		r.ProtoAtLeast(1, 1) && // by default nginx adds no header, but speaks HTTP/1.0
		!slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header[name] != nil }) &&
		new(http.CrossOriginProtection).Check(r) == nil
}

// IsLoopback reports whether a host's name or address is that of this machine alone.
func IsLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
