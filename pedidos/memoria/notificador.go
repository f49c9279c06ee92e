package memoria

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// Mensagem is a notification that a [Notificador] accepted.
type Mensagem struct {
	Destinatario string
	Texto        string
}

// Notificador is a [github.com/prumo/prumo/pedidos.Notificador] that
// records messages instead of sending them.
type Notificador struct {
	// Antes is like [Repositorio.Antes], for Enviar.
	Antes func(context.Context) error

	mu       sync.Mutex
	enviadas []Mensagem
	falha    error
}

// Enviar records the message.
func (n *Notificador) Enviar(ctx context.Context, destinatario, mensagem string) error {
	if err := chamar(ctx, n.Antes); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := cmp.Or(ctx.Err(), n.falha); err != nil {
		return err
	}
	n.enviadas = append(n.enviadas, Mensagem{destinatario, mensagem})
	return nil
}

// Enviadas returns a copy of the messages recorded so far, oldest first.
func (n *Notificador) Enviadas() []Mensagem {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.enviadas)
}

// Falhar makes Enviar return err, and record nothing, until Falhar(nil).
func (n *Notificador) Falhar(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.falha = err
}
