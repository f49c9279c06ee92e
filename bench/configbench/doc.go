// Package configbench compares package config with caarlos0/env, in what they
// load and in how fast, and shows how the cost of a load grows with its input.
package configbench
