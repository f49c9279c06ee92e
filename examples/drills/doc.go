// Package drills puts the real pedidosd binary through faults that come from
// outside it: signals, locks, a stopped database, a webhook that misbehaves.
// Each file answers one question of docs/production.md.
//
// The drills need a Unix, take a few minutes, and are skipped by go test -short.
package drills
