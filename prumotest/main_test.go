package prumotest_test

import (
	"flag"
	"testing"

	"go.uber.org/goleak"
)

var thorough = flag.Bool("thorough", false, "ask each flawed service every question, at every size")

func TestMain(m *testing.M) {
	const self = "github.com/prumo/prumo/prumotest_test."
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction(self+"leakSender"), goleak.IgnoreAnyFunction(self+"leakTicker"))
}
