// Package stackbench measures a prumo.Service beside the same ids, deadline and
// access line written by hand, and beside bare net/http: on loopback, with
// handlers that do little or nothing.
//
//	go test ./bench/stackbench -run '^$' -bench . -benchtime 10s
//
// The metrics "of-by-hand" and "of-bare" are the Service's requests a second over
// those of the other two. BenchmarkServer gives all three the same plain client.
// BenchmarkServerAndClient also calls through Service.Client.
package stackbench
