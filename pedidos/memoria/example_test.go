package memoria_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/prumo/prumo/pedidos"
	"github.com/prumo/prumo/pedidos/memoria"
)

func ExampleRepositorio_Falhar() {
	var repositorio memoria.Repositorio
	servico := pedidos.NovoServico(&repositorio, new(memoria.Notificador))
	p := pedidos.Pedido{ID: "p1", Cliente: "ana", Total: 5000}

	repositorio.Falhar(errors.New("banco fora do ar"))
	fmt.Println(servico.Registrar(context.Background(), p))

	repositorio.Falhar(nil)
	fmt.Println(servico.Registrar(context.Background(), p))
	// Output:
	// registrar "p1": banco fora do ar
	// <nil>
}
