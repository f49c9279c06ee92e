package app

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prumo/prumo/config"
)

func TestSettingsAreChecked(t *testing.T) {
	for _, tt := range []struct{ address, token, webhook, want string }{
		{"", "", "", "<nil>"},
		{"localhost:80", "", "https://localhost/hook", "<nil>"},
		{"[::1]:0", "", "", "<nil>"},
		{"127.8.8.8:65535", "", "", "<nil>"},
		{":8080", "hunter2", "", "<nil>"},
		{":8080", "", "", "APP_TOKEN is required"},
		{"0.0.0.0:8080", "", "", "APP_TOKEN is required"},
		{"localhost.example:8080", "", "", "APP_TOKEN is required"},
		{"127.0.0.1", "", "", "APP_ENDERECO must be"},
		{"127.0.0.1:65536", "", "", "APP_ENDERECO must be"},
		{"", "hunter2 ", "", "APP_TOKEN must be"},
		{"", "", "localhost:9000/hunter2", "APP_URL_NOTIFICADOR"},
		{"", "", "http:///hunter2", "APP_URL_NOTIFICADOR"},
	} {
		_, err := config.Load[settings](configOptions(config.WithEnv(map[string]string{
			"APP_URL_BANCO": "sqlite:pedidos.db", "APP_ENDERECO": tt.address, "APP_TOKEN": tt.token, "APP_URL_NOTIFICADOR": tt.webhook,
		}))...)
		if got := fmt.Sprint(err); !strings.Contains(got, tt.want) || strings.Contains(got, "hunter2") {
			t.Errorf("Load(%+v) = %s, want %q and no secret", tt, got, tt.want)
		}
	}
}
