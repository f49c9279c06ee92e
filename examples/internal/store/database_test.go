package store

import (
	"strings"
	"testing"
)

func TestCheckURLNamesTheCauseAndQuotesNothing(t *testing.T) {
	for url, want := range map[string]string{
		"sqlite:pedidos.db":                          "",
		"sqlite:/var/lib/pedidos.db":                 "",
		"sqlite:///var/lib/pedidos.db":               "",
		"postgres://u:hunter2%40%2F@localhost/db":    "",
		"postgresql://localhost/app?sslmode=disable": "",
		"sqlite:":                                 "must name a file",
		"sqlite::memory:":                         "must name a file",
		"sqlite://hunter2.db":                     "two slashes",
		"sqlite:a.db?_key=hunter2":                "no options",
		"mysql://u:hunter2@localhost/db":          "must start with",
		"host=localhost password=hunter2":         "must start with",
		"postgres://u:hunter2%zz@localhost/db":    "percent-encode",
		"postgres://u:hunter2@localhost:port/db":  "its port",
		"postgres://u:x@hunter2@localhost/db":     "%40",
		"postgres://u:123/hunter2@localhost/db":   "%2F",
		"postgres://localhost/db?sslmode=hunter2": "options",
	} {
		err := CheckURL(url)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("CheckURL(%q) = %v, want %q and none of the URL", url, err, want)
		}
	}
}
