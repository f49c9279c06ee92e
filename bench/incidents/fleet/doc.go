// Package fleet puts six replicas behind a balancer through incidents, and
// measures what their callers get with no protection, with failsafe-go and with
// prumo. It runs in a world of prumotest. From the repository's root:
//
//	go test ./bench/incidents/fleet                                        # checks prumo's goals on a sample
//	go test ./bench/incidents/fleet -v -run Table -table -timeout 1h       # prints the table, in about half an hour
//	go test ./bench/incidents/fleet -v -run Table -table -all -timeout 2h  # the same with every variant
//
// A subtest's name is its incident, balancer, protocol, callers, timeout and size.
// To compare the setups in some variants, second by second:
//
//	go test ./bench/incidents/fleet -v -table -all -run 'Table/doubles/L4/h1/1-caller/1s' -timeline
//
// -setups chooses the columns, and PRUMOTEST_SEED other arrivals and another
// sample. docs/incidents.md has the method and the results.
package fleet
