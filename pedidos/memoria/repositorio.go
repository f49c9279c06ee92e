package memoria

import (
	"cmp"
	"context"
	"sync"

	"github.com/prumo/prumo/pedidos"
)

// Repositorio is a [pedidos.Repositorio] that keeps orders in a map.
type Repositorio struct {
	// Antes, if set, is called first by Salvar, Existe and Buscar. It may wait. If it
	// returns an error, the method returns that error and has no effect.
	Antes func(context.Context) error

	mu    sync.Mutex
	porID map[string]pedidos.Pedido
	falha error
}

// Salvar stores p, or returns [pedidos.ErrDuplicado] if its ID is already
// registered.
func (r *Repositorio) Salvar(ctx context.Context, p pedidos.Pedido) error {
	if err := chamar(ctx, r.Antes); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := cmp.Or(ctx.Err(), r.falha); err != nil {
		return err
	}
	if _, existe := r.porID[p.ID]; existe {
		return pedidos.ErrDuplicado
	}
	if r.porID == nil {
		r.porID = make(map[string]pedidos.Pedido)
	}
	r.porID[p.ID] = p
	return nil
}

// Existe reports whether id is registered.
func (r *Repositorio) Existe(ctx context.Context, id string) (bool, error) {
	_, existe, err := r.consultar(ctx, id)
	return existe, err
}

// Buscar returns the order, or [pedidos.ErrNaoEncontrado].
func (r *Repositorio) Buscar(ctx context.Context, id string) (pedidos.Pedido, error) {
	p, existe, err := r.consultar(ctx, id)
	if err == nil && !existe {
		err = pedidos.ErrNaoEncontrado
	}
	return p, err
}

// Falhar makes every call return err, with no effect, until Falhar(nil).
func (r *Repositorio) Falhar(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.falha = err
}

func (r *Repositorio) consultar(ctx context.Context, id string) (_ pedidos.Pedido, existe bool, _ error) {
	if err := chamar(ctx, r.Antes); err != nil {
		return pedidos.Pedido{}, false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := cmp.Or(ctx.Err(), r.falha); err != nil {
		return pedidos.Pedido{}, false, err
	}
	p, existe := r.porID[id]
	return p, existe, nil
}

// chamar runs outside the fake's lock, so that one call that waits holds up no other.
func chamar(ctx context.Context, antes func(context.Context) error) error {
	if antes == nil {
		return nil
	}
	return antes(ctx)
}
