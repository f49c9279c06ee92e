package app

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prumo/prumo/config"
	"github.com/prumo/prumo/examples/internal/api"
	"github.com/prumo/prumo/examples/internal/store"
)

// settings is the service's configuration. A struct's Validate runs only if all
// its fields have loaded. So each check has its own struct, and one start
// reports every problem.
type settings struct {
	Ambiente    string        `env:"AMBIENTE" envDefault:"desenvolvimento" envDoc:"Name of the environment, for the start-up log"`
	Timeout     time.Duration `env:"TIMEOUT" envDefault:"5" envUnit:"s" envMin:"0.1" envMax:"10m" envDoc:"Limit on a request and on each outside call"`
	Linger      time.Duration `env:"LINGER" envDefault:"0" envUnit:"s" envMin:"0" envMax:"10m" envDoc:"How long to keep serving after SIGTERM, while /readyz tells the load balancer to stop"`
	Banco       banco
	Servidor    servidor
	Notificador notificador
}

func configOptions(more ...config.Option) []config.Option {
	return append([]config.Option{config.WithPrefix("APP_"), config.Strict()}, more...)
}

type banco struct {
	URL config.Secret[string] `env:"URL_BANCO,required" envDoc:"Where orders are stored: sqlite:PATH or postgres://USER:PASSWORD@HOST/DATABASE"`
}

func (b banco) Validate() error {
	if err := store.CheckURL(b.URL.Reveal()); err != nil {
		return fmt.Errorf("APP_URL_BANCO %w", err)
	}
	return nil
}

type servidor struct {
	Endereco string                `env:"ENDERECO" envDefault:"127.0.0.1:8080" envDoc:"Where to listen, as HOST:PORT"`
	Token    config.Secret[string] `env:"TOKEN" envDoc:"Bearer token for /pedidos; required unless listening on loopback"`
}

func (s servidor) Validate() error {
	var problems []error
	token := s.Token.Reveal()
	host, port, _ := net.SplitHostPort(s.Endereco)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		problems = append(problems, errors.New("APP_ENDERECO must be HOST:PORT, as in 127.0.0.1:8080"))
	} else if token == "" && !api.IsLoopback(host) {
		problems = append(problems, errors.New("APP_TOKEN is required, because APP_ENDERECO is not a loopback address"))
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		problems = append(problems, errors.New("APP_TOKEN must be printable ASCII without spaces, to fit in a header"))
	}
	return errors.Join(problems...)
}

type notificador struct {
	URL config.Secret[*url.URL] `env:"URL_NOTIFICADOR" envDoc:"Webhook that receives notifications; without one they are logged"`
}

func (n notificador) Validate() error {
	if u := n.URL.Reveal(); u != nil && (u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("APP_URL_NOTIFICADOR must be an http:// or https:// URL")
	}
	return nil
}
