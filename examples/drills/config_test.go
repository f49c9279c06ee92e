//go:build unix

package drills

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Does bad configuration stop the service at start-up?

func TestBadConfigurationStopsTheStart(t *testing.T) {
	drill(t)
	empty := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(empty, []byte("\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, tt := range map[string]struct{ env, lines []string }{
		"nothing set": {nil, []string{"APP_URL_BANCO"}},
		"everything wrong": {
			[]string{"APP_URL_BANCO=postgres://u:hunter2%zz@127.0.0.1/db", "APP_TIMEOUT=2,5", "APP_ENDERECO=:0", "APP_URL_NOTIFICADOR=ftp://127.0.0.1/hunter2", "APP_TOKNE=hunter2"},
			[]string{"APP_URL_BANCO", "APP_TIMEOUT", "APP_TOKEN is required", "APP_URL_NOTIFICADOR", "APP_TOKNE"},
		},
		"an empty token file":     {[]string{"APP_URL_BANCO=sqlite:pedidos.db", "APP_ENDERECO=127.0.0.1:0", "APP_TOKEN_FILE=" + empty}, []string{"APP_TOKEN"}},
		"only the database right": {[]string{"APP_URL_BANCO=sqlite:pedidos.db", "APP_ENDERECO=8080"}, []string{"APP_ENDERECO"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := launch(t, tt.env, "pedidosd")
			p.wantExit(78)

			stderr := p.stderr.String()
			if got := strings.Count(stderr, "\n"); got != len(tt.lines) {
				t.Errorf("%d lines on standard error, want %d", got, len(tt.lines))
			}
			for _, want := range tt.lines {
				if !strings.Contains(stderr, want) {
					t.Errorf("standard error lacks %q", want)
				}
			}
			if files, err := os.ReadDir(p.cmd.Dir); err != nil || len(files) > 0 || p.stdout.String() != "" {
				t.Errorf("it made the files %v (%v) and logged %q, want neither", files, err, &p.stdout)
			}
		})
	}
}
