// Package score judges a concurrency limiter on random scenarios. A scenario's
// score is the calls that succeed, over the most that succeed with no protection
// or with a fixed limit that knows the bottleneck. From the repository's root:
//
//	go test ./bench/score                                       # checks a small sample
//	go test ./bench/score -v -run Table -scenarios 240          # prints a table, in minutes
//	go test ./bench/score -v -run Table -scenarios 1 -from 17   # describes one scenario
//
// The limiters are the real ones, in the virtual time of [testing/synctest]. Seeds
// below a million are for tuning, and the others for reporting.
package score
