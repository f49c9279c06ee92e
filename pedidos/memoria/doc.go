// Package memoria implements the ports of package pedidos in memory, for tests
// and examples.
//
// They are fakes, not mocks: they keep the real contract, so a test asserts on
// what was stored and sent, not on which methods were called. The zero values
// are ready to use and safe for concurrent use, and Falhar makes either one
// fail on demand.
package memoria
