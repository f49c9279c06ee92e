package pedidos

import "context"

// Repositorio stores orders. IDs are compared byte for byte, and every method
// fails with the context's error once the context has ended.
type Repositorio interface {
	// Salvar stores p, or returns an error that matches [ErrDuplicado] and
	// leaves the stored order alone if p.ID is taken. Of any number of
	// concurrent calls with one ID, exactly one succeeds: uniqueness rests on
	// this method alone.
	Salvar(ctx context.Context, p Pedido) error

	// Existe reports whether id is taken. The answer may be stale by the time
	// it is read, so it can save work but guarantees nothing.
	Existe(ctx context.Context, id string) (bool, error)

	// Buscar returns the order, or an error that matches [ErrNaoEncontrado].
	Buscar(ctx context.Context, id string) (Pedido, error)
}

// Notificador sends messages to customers.
type Notificador interface {
	// Enviar delivers mensagem to destinatario, or commits to delivering it.
	Enviar(ctx context.Context, destinatario, mensagem string) error
}
