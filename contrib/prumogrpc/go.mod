module github.com/prumo/prumo/contrib/prumogrpc

go 1.26.0

require (
	github.com/google/go-cmp v0.7.0
	github.com/prumo/prumo v0.0.0-20261231050944-784e8422feb4
	go.uber.org/goleak v1.3.0
	golang.org/x/text v0.42.0
	google.golang.org/genproto/googleapis/rpc v0.0.0-20261110000943-09e21b237f2c
	google.golang.org/grpc v1.85.0
	google.golang.org/protobuf v1.36.12
)

require (
	golang.org/x/net v0.60.0 // indirect
	golang.org/x/sys v0.48.0 // indirect
)

// For work in this repository. Go ignores this line for users, so the version
// above must be a real commit that has everything this module needs.
replace github.com/prumo/prumo => ../..
