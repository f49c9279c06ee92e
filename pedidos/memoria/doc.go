// Package memoria implements the ports of package pedidos in memory, for tests
// and examples.
//
// They are fakes, not mocks: they behave like real implementations. So a test
// checks what was stored and sent, and not which methods were called. The zero
// values are ready to use, and safe for concurrent use. The method Falhar makes
// either one fail. For faults that come and go, such as a hang, set the field Antes
// to the Call method of a [github.com/prumo/prumo/prumotest.Port].
package memoria
