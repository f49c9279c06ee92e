// Package sqlstores tests and measures the stores of package idempotency on real
// databases. It is here because the library's module imports no driver.
package sqlstores
