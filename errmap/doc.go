// Package errmap turns errors into answers that are safe to show to a caller,
// and logs the rest.
package errmap
