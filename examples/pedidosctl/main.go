// Pedidosctl registers and fetches orders at a running pedidosd. Run it with
// -help for its commands and variables.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/prumo/prumo/examples/internal/ctl"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := ctl.Program{Args: os.Args[1:], Stdout: os.Stdout, Stderr: os.Stderr}.Run(ctx)
	stop()
	os.Exit(code)
}
