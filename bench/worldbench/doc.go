// Package worldbench measures how fast a world of package prumotest runs, and how
// much memory it keeps.
package worldbench
