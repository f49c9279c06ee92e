package api

import (
	"fmt"
	"net/http"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/pedidos"
)

// rules is everything that a caller may learn from an error.
func rules() []errmap.Rule {
	return []errmap.Rule{
		errmap.As(func(r refusal) errmap.Response { return r.response }),
		errmap.Is(pedidos.ErrDuplicado, errmap.Response{
			Status: http.StatusConflict, Code: "pedido_duplicado", Message: "pedido já registrado",
		}),
		errmap.Is(pedidos.ErrNaoEncontrado, errmap.Response{
			Status: http.StatusNotFound, Code: "pedido_nao_encontrado", Message: "pedido não encontrado",
		}),
		errmap.As(func(e *pedidos.ErroDeValidacao) errmap.Response {
			r := errmap.Response{Status: http.StatusUnprocessableEntity, Code: "pedido_invalido", Message: e.Error()}
			for _, c := range e.Campos {
				r.Fields = append(r.Fields, errmap.FieldError{Field: c.Campo, Message: c.Motivo})
			}
			return r
		}),
	}
}

// A refusal is an error of the HTTP layer itself, whose text is for the caller.
type refusal struct{ response errmap.Response }

func refuse(status int, code, message string) refusal {
	r := refusal{errmap.Response{Status: status, Code: code, Message: message}}
	if status == http.StatusServiceUnavailable {
		r.response.RetryAfter = time.Second
	}
	return r
}

func (r refusal) Error() string { return r.response.Message }

// because adds a cause, which only the log sees.
func (r refusal) because(cause error) error { return fmt.Errorf("%w: %w", r, cause) }
