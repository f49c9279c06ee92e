// Package incidents puts a chain of three HTTP services through outages,
// brown-outs and overload, and measures what the callers at the edge get with
// prumo, with other libraries, and with no protection. It runs in a world of
// package prumotest. From the repository's root:
//
//	go test ./bench/incidents                            # checks each incident's goals at one size
//	go test ./bench/incidents -sizes small,medium,large  # at three
//	go test ./bench/incidents -v -run Table -table -timeout 1h  # prints every figure as Markdown
//
// To look at one incident second by second, on 4 workers of 50 ms with a timeout
// of 2 s:
//
//	go test ./bench/incidents -v -run 'Goals/./overload-2x' -sizes 4:50ms:2s -timeline
//
// These flags vary a run:
//
//	-setup  none, failsafe, failsafe-breaker, failsafe-throttler, retryablehttp,
//	        prumo, or prumo-ungated, which shows whether a miss is the gate's
//	-entry  edge (the chain), inventory (one service) or limiter (no HTTP)
//	-seed   other arrivals; -seeds takes the mean of several
//	-harm   compares every incident with no protection
//
// docs/incidents.md has the method and the results.
package incidents
