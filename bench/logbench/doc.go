// Package logbench measures logctx and errmap beside what a program would use
// in their place. Each benchmark has one sub-benchmark for each library, and
// "bench/run speed" prints the tables.
package logbench
