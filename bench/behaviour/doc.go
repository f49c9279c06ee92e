// Package behaviour puts prumo and its peers in the same situations, and keeps
// the tables of README.md equal to what they did. From the
// repository's root:
//
//	go test -tags peers ./bench/behaviour          # fails if a table is out of date
//	go test -tags peers ./bench/behaviour -update  # rewrites the tables
//
// A row is one function, which is run against every library and is not told
// which one it has. Where a library offers a setting for the situation, the row
// lists it as an option, and the cell shows both results.
package behaviour
