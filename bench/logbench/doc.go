// Package logbench measures logctx and errmap beside what a program would use
// in their place. Each benchmark has one sub-benchmark for each library:
//
//	go test -run '^$' -bench . -count 10 ./logbench | benchstat -col /lib -
package logbench
