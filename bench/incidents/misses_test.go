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
	"small/outage: attempts a call":         0.1,
	"hang: timeouts that it logs as errors": 0.25,
	"high-route: `High` succeed":            0.45,
	"slow-work: succeed":                    0.08,
	"at-deadline: succeed":                  0.6,
	"flapping: succeed":                     0.1,
	"short-hang: succeed":                   0.1,
	"short-stuck: succeed":                  0.35,
	"hurried: succeed":                      0.07,
	"cache: succeed":                        0.35,

	"large/outage: time to recover":           0.6,
	"large/slow: goodput from the 4th second": 0.55,
	"large/tenants: the others succeed":       0.1,
	"large/tenants-chain: the others succeed": 0.1,
	"large/bare-errors: succeed":              0.08,

	// These are met for most seeds.
	"spike: succeed":                    0.1,
	"small/hang: time to recover":       16,
	"wide-burst: succeed":               0.3,
	"growth: succeed":                   0.25,
	"route-hangs-one-gate: succeed":     0.15,
	"mixed-work: refused":               0.02,
	"hang-ups: succeed":                 0.04,
	"hedged-full: succeed":              0.04,
	"posts: succeed":                    0.04,
	"long-hang-30s: succeed afterwards": 0.06,
	"small/outage: time to recover":     24,
}
