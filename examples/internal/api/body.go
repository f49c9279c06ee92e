package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/prumo/prumo/pedidos"
)

const maxBodyBytes = 64 << 10

// order is the JSON form of a Pedido.
type order struct {
	ID      string         `json:"id"`
	Cliente string         `json:"cliente"`
	Total   jsontext.Value `json:"total"` // kept as text: a float would round it
}

// encodeOrder gives equal orders the same bytes.
func encodeOrder(p pedidos.Pedido) ([]byte, error) {
	body, err := json.Marshal(order{p.ID, p.Cliente, jsontext.Value(formatTotal(p.Total))})
	return append(body, '\n'), err
}

func writeOrder(w http.ResponseWriter, status int, p pedidos.Pedido) error {
	body, err := encodeOrder(p)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, err = w.Write(body)
	return err
}

// decodeOrder uses the JSON v2 package because encoding/json silently
// alters input: it replaces invalid UTF-8 and lone surrogates, and keeps
// the last of two members with one name.
func decodeOrder(body []byte) (pedidos.Pedido, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	var o order
	if err := json.Unmarshal(body, &o, json.RejectUnknownMembers(true)); err != nil {
		// The decoder's error quotes the body, so it is not even logged.
		return pedidos.Pedido{}, newPublicError(http.StatusBadRequest, "json_invalido", "JSON inválido: "+describeJSONError(body, err))
	}

	p := pedidos.Pedido{ID: o.ID, Cliente: o.Cliente}
	var reason string
	switch o.Total.Kind() {
	case '0':
		p.Total, reason = parseTotal(string(o.Total))
	case 0, 'n':
		reason = "é obrigatório"
	default:
		return pedidos.Pedido{}, newPublicError(http.StatusBadRequest, "json_invalido", "JSON inválido: total deve ser um número, como 50.00")
	}

	err := p.Validar()
	if invalid, ok := errors.AsType[*pedidos.ErroDeValidacao](err); ok && reason != "" {
		for i, c := range invalid.Campos {
			if c.Campo == "total" { // it stayed at zero, so it is always listed
				invalid.Campos[i].Motivo = reason
			}
		}
	}
	return p, err
}

// describeJSONError names the cause of a decoding error.
func describeJSONError(body []byte, err error) string {
	syntax, _ := errors.AsType[*jsontext.SyntacticError](err)
	semantic, _ := errors.AsType[*json.SemanticError](err)
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return "o corpo está vazio"
	case !utf8.Valid(body):
		return "o corpo não está em UTF-8"
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "o documento termina antes do fim"
	case syntax != nil && errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("campo repetido %.40q", syntax.JSONPointer.LastToken())
	case syntax != nil && syntax.ByteOffset > 0 && jsontext.Value(body[:syntax.ByteOffset]).IsValid():
		return "há dados após o objeto"
	case syntax != nil:
		return fmt.Sprintf("caractere ou escape inválido no byte %d", syntax.ByteOffset+1)
	case semantic != nil && errors.Is(err, json.ErrUnknownName):
		return fmt.Sprintf("campo desconhecido %.40q; os campos são id, cliente e total", semantic.JSONPointer.LastToken())
	case semantic != nil && semantic.JSONPointer != "":
		return semantic.JSONPointer.LastToken() + " deve ser um texto"
	}
	return "o corpo deve ser um objeto"
}
