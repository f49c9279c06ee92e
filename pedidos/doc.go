// Package pedidos is an example domain, the registration of orders, written so
// that it can be tested without infrastructure. Its names and messages are in
// Portuguese: a pedido is an order.
//
// The package holds the rules and nothing else. It imports no database,
// network, clock or logger, and states what it needs from the outside world as
// two ports, [Repositorio] and [Notificador]. [Servico] is the use case built
// on them.
//
// Package [github.com/prumo/prumo/pedidos/memoria] implements both
// ports in memory, and [github.com/prumo/prumo/pedidos/pedidostest]
// checks that a real Repositorio behaves as the fake does.
package pedidos
