package app

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/prumo/prumo/examples/internal/api"
	"github.com/prumo/prumo/examples/internal/store"
	"github.com/prumo/prumo/examples/internal/webhook"
)

// serve runs the service until ctx ends. A stop during start-up is not an
// error.
func (a *app) serve(ctx context.Context) error {
	a.log.InfoContext(ctx, "starting", "ambiente", a.Ambiente, "config", &a.report)
	err := a.wireAndServe(ctx)
	if err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		return err
	}
	a.log.InfoContext(ctx, "stopped")
	return nil
}

func (a *app) wireAndServe(ctx context.Context) error {
	deliver := a.logNotification
	if u := a.Notificador.URL.Reveal(); u != nil {
		hook := webhook.New(*u, a.Timeout)
		defer hook.Close()
		deliver = func(ctx context.Context, n store.Notification) error {
			return hook.Send(ctx, n.Key, n.Destinatario, n.Mensagem)
		}
	}

	orders, err := a.openStore(ctx, deliver)
	if err != nil {
		return err
	}
	defer orders.Close()
	if err := orders.Migrate(ctx); err != nil {
		return err
	}
	err = orders.MigrateKeys(ctx, func(ctx context.Context, old []store.OldKey) error {
		return api.ImportKeys(ctx, orders.Keys(), old)
	})
	if err != nil {
		return err
	}

	service := api.New(api.Options{Orders: orders, Token: a.Servidor.Token.Reveal(), Timeout: a.Timeout, Log: a.log})
	if service.Listener, err = net.Listen("tcp", a.Servidor.Endereco); err != nil {
		return err
	}
	defer service.Listener.Close()
	outbox, err := orders.Start(ctx)
	if err != nil {
		return err
	}
	service.Linger = cmp.Or(a.Linger, -1) // to a Service, 0 means the default
	service.Go("outbox", outbox)
	return service.Run(ctx)
}

// logNotification replaces the webhook when none is configured.
func (a *app) logNotification(ctx context.Context, n store.Notification) error {
	a.log.InfoContext(ctx, "notification", "destinatario", n.Destinatario, "texto", n.Mensagem)
	return nil
}
