// Package retrybench measures what package retry and its peers add to a call
// that succeeds at the first attempt. From the repository's root:
//
//	go test ./bench/retrybench -run '^$' -bench . -count 10 > retry.txt
//	benchstat -col /lib retry.txt
//
// Every library is set to four attempts with exponential backoff, and builds
// outside the timed loop whatever it allows to be reused.
package retrybench
