// Package checks tests the repository rather than its code: that the library
// installs as the README says, and that the docs quote real code and link to
// real files.
package checks
