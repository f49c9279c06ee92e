package redact_test

import (
	"net/url"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/prumo/prumo/internal/redact"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		`Get "http://stock/reserve?api_key=K&sku=7": EOF`: `Get "http://stock/reserve?api_key=...&sku=...": EOF`,
		`GET /reserve?key=K: refused`:                     `GET /reserve?key=...: refused`,
		`(see '/a?key=K'), twice`:                         `(see '/a?key=...'), twice`,
		`"/a?q=two words&key=K"`:                          `"/a?q=... words&key=..."`,
		`/a?key=K'K;K:K==`:                                `/a?key=...`,
		`/a?auth[key]=K`:                                  `/a?auth[key]=...`,
		`https://h/a?K.K failed`:                          `https://h/a?... failed`,
		`https://h/cb#access_token=K`:                     `https://h/cb#access_token=...`,
		`<a href="/a?x=1&amp;key=K">`:                     `<a href="/a?x=...&amp;key=...">`,
		`body "{\"u\":\"/a?x=1\u0026key=K\"}"`:            `body "{\"u\":\"/a?x=...\"}"`,
		`next http%3A%2F%2Fh%2Fa%3Fkey%3DK`:               `next http%3A%2F%2Fh%2Fa%3Fkey%3D...`,
		`h%252Fa%253Fkey%253DK`:                           `h%252Fa%253Fkey%253D...`,
		`to=amqp%3A%2F%2Fana%3AK%40h`:                     `to=amqp%3A%2F%2F...%40h`,
		`/a?x=1&amp;key&#x3D;K`:                           `/a?x=...&amp;key&#x3D;...`,
		`/a?chave_única=K`:                                `/a?chave_única=...`,
		`https://K@github.com/a`:                          `https://...@github.com/a`,
		`postgres://ana:K@db:5432/x?password=K`:           `postgres://...@db:5432/x?password=...`,
		`parse "redis://:1K/K@K@cache": invalid`:          `parse "redis://...@cache": invalid`,
		`{"u":"https:\/\/ana:K@h\/a"}`:                    `{"u":"https:\/\/...@h\/a"}`,
		`/a?x=1&K: refused`:                               `/a?x=...&...: refused`,
		`"/a?K&K&K&x=1&amp;K"`:                            `"/a?...&...&...&x=...&amp;..."`,
		`bad query "k=K&sku=7"`:                           `bad query "k=...&sku=..."`,
		`url=http://h/a?k=K&x=1`:                          `url=http://h/a?k=...&x=...`,

		`status=500 for R&D, key=7`:                 "",
		`http://users:8080/by-mail/ana@example.com`: "",
		`mail ana@example.com, or http://h/a`:       "",
		`SELECT 1 WHERE a=? AND b = ? & c`:          "",
		`is /tmp full? 100% of it`:                  "",
		`/a?key= is empty`:                          "/a?... is empty",
	} {
		t.Run(text, func(t *testing.T) {
			if want == "" {
				want = text
			}
			if got := redact.URLs(text); got != want || redact.URLs(got) != got {
				t.Errorf("got  %s\nthen %s\nwant %s", got, redact.URLs(got), want)
			}
		})
	}
}

func FuzzSecretInAURLNeverSurvives(f *testing.F) {
	f.Add("api_key", "a/b c", "ana")
	f.Add("é ~", "@:?#\"", "")
	f.Fuzz(func(t *testing.T, name, part, user string) {
		const marker = "hunter2"
		if name == "" || strings.Contains(name, marker) {
			t.Skip()
		}
		secret := marker + part + marker
		u := url.URL{Scheme: "https", User: url.UserPassword(user, secret), Host: "h", Path: "/a", RawQuery: url.Values{name: {secret}}.Encode()}
		for _, text := range []string{u.String(), (&url.Error{Op: "Get", URL: u.String(), Err: strings.NewReader("").UnreadByte()}).Error()} {
			if got := redact.URLs(text); strings.Contains(got, marker) {
				t.Errorf("%s became %s", text, got)
			}
		}
	})
}
