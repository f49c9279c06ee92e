package pedidostest

import (
	"context"
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/memoria"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// faulty is the in-memory repository with one of its methods replaced.
type faulty struct {
	memoria.Repositorio
	salvar func(context.Context, *memoria.Repositorio, pedidos.Pedido) error
	existe func(context.Context, *memoria.Repositorio, string) (bool, error)
	buscar func(context.Context, *memoria.Repositorio, string) (pedidos.Pedido, error)
}

func (f *faulty) Salvar(ctx context.Context, p pedidos.Pedido) error {
	if f.salvar != nil {
		return f.salvar(ctx, &f.Repositorio, p)
	}
	return f.Repositorio.Salvar(ctx, p)
}

func (f *faulty) Existe(ctx context.Context, id string) (bool, error) {
	if f.existe != nil {
		return f.existe(ctx, &f.Repositorio, id)
	}
	return f.Repositorio.Existe(ctx, id)
}

func (f *faulty) Buscar(ctx context.Context, id string) (pedidos.Pedido, error) {
	if f.buscar != nil {
		return f.buscar(ctx, &f.Repositorio, id)
	}
	return f.Repositorio.Buscar(ctx, id)
}

func TestContractAcceptsACorrectRepository(t *testing.T) {
	TestarRepositorio(t, func(*testing.T) pedidos.Repositorio { return &faulty{} })
}

func TestContractCatchesFaultyRepositories(t *testing.T) {
	type repo = *memoria.Repositorio
	onDuplicate := func(instead error) *faulty {
		return &faulty{salvar: func(ctx context.Context, r repo, p pedidos.Pedido) error {
			err := r.Salvar(ctx, p)
			if errors.Is(err, pedidos.ErrDuplicado) {
				return instead
			}
			return err
		}}
	}
	tests := []struct {
		fault  string
		clause func(context.Context, pedidos.Repositorio) error
		repo   *faulty
	}{
		{"folds the case of ids", idaEVolta, &faulty{salvar: func(ctx context.Context, r repo, p pedidos.Pedido) error {
			p.ID = strings.ToLower(p.ID)
			return r.Salvar(ctx, p)
		}}},
		{"stores money as a float", idaEVolta, &faulty{salvar: func(ctx context.Context, r repo, p pedidos.Pedido) error {
			p.Total = pedidos.Centavos(float64(min(p.Total, 1<<60)))
			return r.Salvar(ctx, p)
		}}},
		{"never says that an order exists", idaEVolta, &faulty{existe: func(context.Context, repo, string) (bool, error) {
			return false, nil
		}}},
		{"matches ids by prefix", desconhecido, &faulty{existe: func(_ context.Context, _ repo, id string) (bool, error) {
			return strings.HasPrefix(p1.ID, id), nil
		}}},
		{"returns a zero order for an unknown id", desconhecido, &faulty{buscar: func(context.Context, repo, string) (pedidos.Pedido, error) {
			return pedidos.Pedido{}, nil
		}}},
		{"accepts a duplicate", duplicado, onDuplicate(nil)},
		{"lets every racer win", concorrencia, onDuplicate(nil)},
		{"leaks the driver's error to a loser", concorrencia, onDuplicate(errors.New("UNIQUE constraint failed"))},
		{"saves after cancellation", cancelamento, &faulty{salvar: func(ctx context.Context, r repo, p pedidos.Pedido) error {
			return r.Salvar(context.WithoutCancel(ctx), p)
		}}},
		{"checks after cancellation", cancelamento, &faulty{existe: func(ctx context.Context, r repo, id string) (bool, error) {
			return r.Existe(context.WithoutCancel(ctx), id)
		}}},
		{"reads after cancellation", cancelamento, &faulty{buscar: func(ctx context.Context, r repo, id string) (pedidos.Pedido, error) {
			return r.Buscar(context.WithoutCancel(ctx), id)
		}}},
	}
	for _, tt := range tests {
		t.Run(tt.fault, func(t *testing.T) {
			if tt.clause(t.Context(), tt.repo) == nil {
				t.Error("the clause passed, want it to fail")
			}
		})
	}
}

func TestNoClausePassesARepositoryThatIsDown(t *testing.T) {
	for _, c := range contrato {
		var r memoria.Repositorio
		r.Falhar(errors.New("down"))
		if c.verificar(t.Context(), &r) == nil {
			t.Errorf("%q passed, want it to fail", c.nome)
		}
	}
}
