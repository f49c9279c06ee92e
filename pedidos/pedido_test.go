package pedidos_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/pedidos"
)

func TestValidarListsEveryInvalidField(t *testing.T) {
	const (
		blank    = "é obrigatório"
		control  = "não pode conter caracteres de controle"
		notUTF8  = "deve ser UTF-8 válido"
		noURL    = `não pode ser ".", ".." nem "/"`
		positive = "deve ser positivo"
	)
	type fields = []pedidos.CampoInvalido
	tests := []struct {
		name, id, cliente string
		total             pedidos.Centavos
		want              fields
	}{
		{"plain", "p1", "ana", 1, nil},
		{"at the limits", strings.Repeat("ç", 32), strings.Repeat("ã", 100), 1, nil},
		{"odd but reachable", "../a b?#%", "José \ufffd 🧱", 1, nil},
		{"three dots", "...", ".", 1, nil},
		{"all wrong", "", "", 0, fields{{"id", blank}, {"cliente", blank}, {"total", positive}}},
		{"only spaces", " ", "\u00a0\u2003", 1, fields{{"id", blank}, {"cliente", blank}}},
		{"one byte over", strings.Repeat("ç", 32) + "x", strings.Repeat("ã", 100) + "x", 1,
			fields{{"id", "deve ter no máximo 64 bytes"}, {"cliente", "deve ter no máximo 200 bytes"}}},
		{"C0 controls", "p\x00", "ana\n", 1, fields{{"id", control}, {"cliente", control}}},
		{"DEL and C1 controls", "p\x7f", "a\u009b", 1, fields{{"id", control}, {"cliente", control}}},
		{"Latin-1 and a surrogate", "p\xe9", "\xed\xa0\x80", 1, fields{{"id", notUTF8}, {"cliente", notUTF8}}},
		{"dot", ".", "ana", 1, fields{{"id", noURL}}},
		{"dot dot", "..", "ana", 1, fields{{"id", noURL}}},
		{"slash", "/", "ana", 1, fields{{"id", noURL}}},
		{"negative total", "p1", "ana", -1, fields{{"total", positive}}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			err := pedidos.Pedido{ID: tt.id, Cliente: tt.cliente, Total: tt.total}.Validar()
			var got fields
			if invalid, ok := errors.AsType[*pedidos.ErroDeValidacao](err); ok {
				got = invalid.Campos
			}
			if diff := cmp.Diff(tt.want, got); diff != "" || (err == nil) != (tt.want == nil) {
				t.Errorf("Validar() = %v (-want +got):\n%s", err, diff)
			}
		})
	}
}
