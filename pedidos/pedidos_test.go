package pedidos_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/memoria"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	p1       = pedidos.Pedido{ID: "p1", Cliente: "ana", Total: 5000}
	received = []memoria.Mensagem{{Destinatario: "ana", Texto: "pedido p1 recebido"}}
	errDown  = errors.New("fora do ar")
)

// fixedExiste is a repository whose Existe ignores what is stored.
type fixedExiste struct {
	*memoria.Repositorio
	answer bool
	err    error
}

func (f fixedExiste) Existe(context.Context, string) (bool, error) { return f.answer, f.err }

func TestRegistrar(t *testing.T) {
	tests := []struct {
		name                      string
		existe                    fixedExiste
		saveFails, notifyingFails error
		wantErrs                  []error
		wantSaved                 bool
		wantSent                  []memoria.Mensagem
	}{
		{name: "saves and notifies", wantSaved: true, wantSent: received},
		{name: "a known id is not saved", existe: fixedExiste{answer: true}, wantErrs: []error{pedidos.ErrDuplicado}},
		{name: "a failed check stops it", existe: fixedExiste{err: errDown}, wantErrs: []error{errDown}},
		{name: "a failed save sends nothing", saveFails: errDown, wantErrs: []error{errDown}},
		{name: "a failed message keeps the order", notifyingFails: errDown, wantErrs: []error{pedidos.ErrNotificacao, errDown}, wantSaved: true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var r memoria.Repositorio
			var n memoria.Notificador
			r.Falhar(tt.saveFails)
			n.Falhar(tt.notifyingFails)
			tt.existe.Repositorio = &r

			err := pedidos.NovoServico(tt.existe, &n).Registrar(t.Context(), p1)

			if tt.wantErrs == nil && err != nil {
				t.Errorf("Registrar() = %v, want nil", err)
			}
			for _, want := range tt.wantErrs {
				if !errors.Is(err, want) || !strings.Contains(err.Error(), "p1") {
					t.Errorf("Registrar() = %v, want %v, naming p1", err, want)
				}
			}
			if !tt.wantSaved && errors.Is(err, pedidos.ErrNotificacao) {
				t.Errorf("Registrar() = %v, which claims that the order was saved", err)
			}
			r.Falhar(nil)
			if got, _ := r.Buscar(t.Context(), "p1"); (got == p1) != tt.wantSaved {
				t.Errorf("stored order = %+v, want saved = %t", got, tt.wantSaved)
			}
			if diff := cmp.Diff(tt.wantSent, n.Enviadas()); diff != "" {
				t.Errorf("messages (-want +got):\n%s", diff)
			}
		})
	}
}

func TestInvalidOrderReachesNoPort(t *testing.T) {
	err := pedidos.NovoServico(nil, nil).Registrar(t.Context(), pedidos.Pedido{ID: "p1", Cliente: "ana"})
	if _, ok := errors.AsType[*pedidos.ErroDeValidacao](err); !ok {
		t.Errorf("Registrar() = %v, want an *ErroDeValidacao", err)
	}
}

func TestConcurrentRegistrationsGiveOneOrderAndOneMessage(t *testing.T) {
	for name, r := range map[string]pedidos.Repositorio{
		"Existe is honest":      new(memoria.Repositorio),
		"Existe always says no": fixedExiste{Repositorio: new(memoria.Repositorio)},
	} {
		t.Run(name, func(t *testing.T) {
			var n memoria.Notificador
			s := pedidos.NovoServico(r, &n)
			var errs [100]error
			var wg sync.WaitGroup
			for i := range errs {
				wg.Go(func() { errs[i] = s.Registrar(t.Context(), p1) })
			}
			wg.Wait()

			var saved, duplicates int
			for _, err := range errs {
				if err == nil {
					saved++
				} else if errors.Is(err, pedidos.ErrDuplicado) && strings.Contains(err.Error(), "p1") {
					duplicates++
				}
			}
			if saved != 1 || duplicates != 99 {
				t.Errorf("%d saved and %d duplicates, want 1 and 99", saved, duplicates)
			}
			if diff := cmp.Diff(received, n.Enviadas()); diff != "" {
				t.Errorf("messages (-want +got):\n%s", diff)
			}
		})
	}
}
