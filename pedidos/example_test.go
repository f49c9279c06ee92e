package pedidos_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/memoria"
)

func ExampleServico_Registrar() {
	ctx := context.Background()
	var notificador memoria.Notificador
	servico := pedidos.NovoServico(new(memoria.Repositorio), &notificador)
	p := pedidos.Pedido{ID: "p1", Cliente: "ana", Total: 5000}

	fmt.Println(servico.Registrar(ctx, p))

	err := servico.Registrar(ctx, p)
	fmt.Println(errors.Is(err, pedidos.ErrDuplicado), err)

	fmt.Printf("%q\n", notificador.Enviadas())
	// Output:
	// <nil>
	// true registrar "p1": pedido já registrado
	// [{"ana" "pedido p1 recebido"}]
}

func ExamplePedido_Validar() {
	fmt.Println(pedidos.Pedido{ID: "p1", Cliente: " "}.Validar())
	// Output: pedido inválido: cliente é obrigatório; total deve ser positivo
}
