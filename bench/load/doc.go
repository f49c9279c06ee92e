// Package load measures the pedidosd binary under load. It has only benchmarks,
// for Linux. docs/benchmarks.md has the commands and the results.
//
// In a closed loop, each client waits for a response before it sends its next
// request. In an open loop, requests arrive at a set rate, whatever the service
// does.
//
// The PostgreSQL cases need LOAD_POSTGRES_URL. On Debian, this gives them a
// temporary server:
//
//	pg_virtualenv -t -o fsync=on sh -c 'LOAD_POSTGRES_URL="postgres://$PGUSER:$PGPASSWORD@127.0.0.1:$PGPORT/postgres?sslmode=disable" go test ./bench/load -run XXX -bench OpenLoop'
//
// The flags are:
//
//	-duration 10s    how long each case runs
//	-binary PATH     the pedidosd binary to measure; by default it is built
//	-baseline PATH   another pedidosd binary, to run beside this one in the closed loop
package load
