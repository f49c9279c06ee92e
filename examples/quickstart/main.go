// Quickstart is the service of the README. It reserves each order's stock at
// INVENTORY_URL, and then announces the order in the background.
package main

import (
	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
)

func main() {
	app := &prumo.Service{Addr: ":8080", Errors: errmap.Mapper{Rules: rules}}
	orders := newOrders(app.Client(nil))
	app.Handle("PUT /orders/{id}", orders.create)
	app.Go("announcer", orders.announce)
	app.Main()
}
