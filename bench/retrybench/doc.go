// Package retrybench measures what package retry and its peers add to a call
// that succeeds at the first attempt. "bench/run speed" prints the tables.
//
// Every library is set to four attempts with exponential backoff, and builds
// outside the timed loop whatever it allows to be reused.
package retrybench
