// Package review shows prumotest's review on services that use chi or gin, and
// none of prumo's other packages.
package review
