package api

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/prumo/prumo/pedidos"
)

// parseTotal converts a JSON number exactly, or gives the reason why it is not
// an amount of money.
func parseTotal(number string) (_ pedidos.Centavos, reason string) {
	const outOfRange = "está fora dos limites"
	// Exact arithmetic on 1e999999 would cost more than the rest of the request.
	_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	if len(number) > 64 || len(exponent) > 4 {
		return 0, outOfRange
	}
	cents, ok := new(big.Rat).SetString(number)
	if !ok {
		return 0, "deve ser um número"
	}
	switch cents.Mul(cents, big.NewRat(100, 1)); {
	case !cents.IsInt():
		return 0, "deve ter no máximo duas casas decimais"
	case !cents.Num().IsInt64():
		return 0, outOfRange
	}
	return pedidos.Centavos(cents.Num().Int64()), ""
}

// formatTotal writes a positive amount as a JSON number with two places.
func formatTotal(c pedidos.Centavos) string {
	return fmt.Sprintf("%d.%02d", c/100, c%100)
}
