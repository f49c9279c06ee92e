// Package load measures the pedidosd binary under a load, and under ten times
// that load. It has benchmarks only, for Linux; docs/benchmarks.md has the
// command and the results.
package load
