package api

import (
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/idempotency"
	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/serve"
	"github.com/prumo/prumo/shed"
)

// rules lists the errors that callers may see.
func rules() []errmap.Rule {
	return []errmap.Rule{
		errmap.Is(shed.ErrOverloaded, errmap.Response{
			Status: http.StatusServiceUnavailable, Code: "sobrecarga", Message: "serviço sobrecarregado; tente novamente",
		}),
		errmap.As(publicError.response),
		errmap.Is(errmap.ErrNoRoute, errmap.Response{
			Status: http.StatusNotFound, Code: "rota_inexistente", Message: "rota inexistente",
		}),
		errmap.Is(errmap.ErrWrongMethod, errmap.Response{
			Status: http.StatusMethodNotAllowed, Code: "metodo_invalido", Message: "método não permitido",
		}),
		errmap.As(func(*http.MaxBytesError) errmap.Response {
			return errmap.Response{Status: http.StatusRequestEntityTooLarge, Code: "corpo_grande", Message: "o corpo excede 64 KiB"}
		}),
		unreadableBody,
		errmap.Is(idempotency.ErrBadKey, errmap.Response{
			Status: http.StatusBadRequest, Code: "chave_invalida",
			Message: "Idempotency-Key deve ser um só valor, de 1 a 255 caracteres ASCII imprimíveis, com ou sem aspas",
		}),
		errmap.Is(idempotency.ErrKeyReused, errmap.Response{
			Status: http.StatusUnprocessableEntity, Code: "chave_reutilizada", Message: "Idempotency-Key já usada com outro pedido",
		}),
		// To this service's callers, a 409 means that the order exists.
		errmap.Is(idempotency.ErrInFlight, errmap.Response{Status: http.StatusGatewayTimeout}),
		errmap.Is(idempotency.ErrUnavailable, unavailable("banco de dados indisponível")),
		errmap.Is(serve.ErrNotReady, unavailable("banco de dados indisponível")),
		errmap.Is(serve.ErrStopping, unavailable("serviço em encerramento")),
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

func unavailable(message string) errmap.Response {
	return errmap.Response{Status: http.StatusServiceUnavailable, Code: "indisponivel", Message: message, RetryAfter: time.Second}
}

func unreadableBody(err error) (errmap.Response, bool) {
	r := errmap.Response{Status: http.StatusBadRequest, Code: "corpo_incompleto", Message: "o corpo chegou incompleto"}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r = errmap.Response{Status: http.StatusRequestTimeout, Code: "corpo_lento", Message: "o corpo não chegou a tempo"}
	}
	return r, errors.Is(err, idempotency.ErrBody)
}

// A publicError is an error of the HTTP layer, whose text is for the caller.
type publicError errmap.Response

func newPublicError(status int, code, message string) publicError {
	return publicError{Status: status, Code: code, Message: message}
}

func (e publicError) Error() string             { return e.Message }
func (e publicError) response() errmap.Response { return errmap.Response(e) }
