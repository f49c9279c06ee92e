package incidents

// unchecked are the missed goals whose figure can fall to nothing, so that no floor
// would test anything. They are only reported.
var unchecked = map[string]bool{
	"too-hurried-slow: the others succeed": true,
	"past-deadline: succeed":               true,
}

// knownMisses are the goals that prumo does not meet, each with the largest shortfall
// that the test accepts. A name with no size is for every size. docs/incidents.md
// gives the causes.
var knownMisses = map[string]float64{
	"high-route: `High` succeed": 0.45,
	"slow-work: succeed":         0.04,
	"at-deadline: succeed":       0.3,
	"flapping: succeed":          0.1,
	"short-hang: succeed":        0.1,
	"short-stuck: succeed":       0.15,
	"hurried: succeed":           0.07,

	"small/outage: attempts a call":           0.1,
	"small/route-hangs-one-gate: succeed":     0.15,
	"large/slow: goodput from the 4th second": 0.55,
	"large/bare-errors: succeed":              0.12,

	// These are met for most seeds.
	"hang: timeouts that it logs as errors":   0.06,
	"uneven-work: succeed":                    0.1,
	"hedged-full: succeed":                    0.04,
	"large/tenants-chain: the others succeed": 0.03,
	"large/blip: calls that fail":             10,
	"large/early-blip: calls that fail":       30,
}
