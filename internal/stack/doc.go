// Package stack has no code. Its tests check the library's packages together, and
// behind the middleware of other libraries.
package stack
