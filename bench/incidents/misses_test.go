package incidents

// knownMisses are the goals that prumo does not meet, each with the largest shortfall
// that the test accepts. docs/incidents.md gives their causes.
var knownMisses = map[string]float64{}
