package prumogrpc

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/prumo/prumo/shed"
)

func (s Server) gate(method string) *shed.Gate {
	if s.GateFor == nil || strings.HasPrefix(method, "/grpc.health.v1.Health/") {
		return nil
	}
	return s.GateFor(method)
}

// refusalAttrs returns the access line's attributes if err is a gate's refusal.
func refusalAttrs(err error) []slog.Attr {
	if !errors.Is(err, shed.ErrOverloaded) {
		return nil
	}
	attrs := []slog.Attr{slog.Bool("shed", true)}
	var refusal interface {
		Gate() string
		Reason() string
	}
	if errors.As(err, &refusal) {
		attrs = append(attrs, slog.String("gate", refusal.Gate()), slog.String("reason", refusal.Reason()))
	}
	return attrs
}

var errAdmitted = errors.New("admitted")

// admitStream is [shed.Gate.Do] for a stream.
func admitStream(gate *shed.Gate, ctx context.Context, handle handlerFunc) error { //nolint:revive // the signature of (*shed.Gate).Do
	if gate.Limit > 0 {
		return gate.Do(ctx, handle)
	}
	// Take a slot and give it back at once. The error keeps the gate from measuring
	// this as work. The deadline is hidden because the gate would let the stream
	// wait until then, and it may be hours away.
	err := gate.Do(withoutDeadline{ctx}, func(context.Context) error { return errAdmitted })
	if !errors.Is(err, errAdmitted) {
		return err
	}
	return handle(ctx)
}

// withoutDeadline ends when its parent does, but reports no deadline.
type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }
