package config

import (
	"net/url"
	"reflect"
	"regexp"
	"strings"
)

func parseURL(dst reflect.Value, text string) bool {
	if urlHint(dst.Type(), text) != "" {
		return false
	}
	u, _ := url.Parse(text) // urlHint has checked it
	dst.Set(reflect.ValueOf(*u))
	return true
}

// urlHint says how to mend text, and is empty for a valid URL.
func urlHint(_ reflect.Type, text string) string {
	u, err := url.Parse(text)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	switch {
	case isHTTP && strings.HasSuffix(u.Host, ":") && strings.HasPrefix(u.Path, "//"):
		// In http://a,http://b the host is "a,http:". Clients of other protocols, such
		// as NATS, accept several URLs in one string.
		return "write one URL, with one scheme"
	case err != nil && strings.Contains(text, "://"), unescapedPassword.MatchString(text):
		return "check the port, and percent-encode special characters in the password"
	case err != nil || lacksScheme(u):
		return "start it with its scheme"
	case isHTTP && u.Host == "":
		return "the scheme needs two slashes and a host after it"
	}
	return ""
}

// url.Parse accepts some common mistakes, and reads them as something else. These
// patterns must stay narrow, so that they never refuse a URL that could be
// intended.
var (
	// localhost:8080 and a:1,b:2, but not geo:48,16
	hostAsScheme = regexp.MustCompile(`^\d+($|/|[,;][\w.-]+:\d)`)

	// user:password@host:5432, but not npm:name@1.0
	userAsScheme = regexp.MustCompile(`^[^/:@]+@[\w.-]+:\d+($|/)`)

	// A "#", "?" or "/" in a password ends the host early, so that the user name
	// becomes the host. After a port, "@" may also be part of a normal path.
	unescapedPassword = regexp.MustCompile(`^[^/]*://([^/?#@]{2,})?:([#?]|/[^/@])[^=@]*@` + // no port, and not the drive C:
		`|^[^/]*://:\d+[#?/][^=@]*@` + // no host
		`|^(postgres|mysql|redis|amqp|mongodb)[^:]*://[^/?#@]*:\d+[#?/][^=@]*@[\w.-]+[:/]`)
)

// lacksScheme is also true when url.Parse took a host, a user name or a Windows
// drive for the scheme.
func lacksScheme(u *url.URL) bool {
	isDrive := len(u.Scheme) == 1 && (strings.HasPrefix(u.Opaque, `\`) || u.OmitHost)
	isCall := u.Scheme == "sip" || u.Scheme == "sips" || u.Scheme == "h323" || u.Scheme == "iax" // sip:ana@host:5060
	return u.Scheme == "" || isDrive || hostAsScheme.MatchString(u.Opaque) || userAsScheme.MatchString(u.Opaque) && !isCall
}
