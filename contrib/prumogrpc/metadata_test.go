package prumogrpc_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/contrib/prumogrpc"
	"github.com/prumo/prumo/shed"
)

type class = map[string]string

// classOf returns what ctx would tell the next service.
func classOf(ctx context.Context) class {
	c := class{}
	shed.Inject(ctx, func(name, value string) { c[strings.ToLower(name)] = value })
	return c
}

func everyone(context.Context) bool { return true }

func TestPriorityAndTenantFollowARequestThroughTwoHops(t *testing.T) {
	for name, tt := range map[string]struct {
		trust    func(context.Context) bool
		priority shed.Priority
		want     func(sent class) class
	}{
		"trusted":             {everyone, shed.High, func(sent class) class { return sent }},
		"not trusted":         {nil, shed.High, func(class) class { return class{} }},
		"not trusted, lowers": {func(context.Context) bool { return false }, shed.Low, func(class) class { return class{"x-request-priority": "low"} }},
	} {
		runBothKinds(t, name, func(t *testing.T, call caller) {
			var got class
			toBack := serve(t, prumogrpc.Server{Trust: everyone}, func(ctx context.Context) error {
				got = classOf(ctx)
				return nil
			}).through(steadyClient())
			front := serve(t, prumogrpc.Server{Trust: tt.trust}, func(ctx context.Context) error { return call(ctx, toBack) })

			ctx := shed.Extract(shed.WithTenant(shed.WithPriority(t.Context(), tt.priority), "acme"), metadata.MD{}.Get, false)
			shed.MarkServed(ctx)
			sent := classOf(ctx)
			if err := call(ctx, front.through(steadyClient())); err != nil || len(sent) != 3 {
				t.Fatalf("sent %v, and got %v", sent, err)
			}
			if diff := cmp.Diff(tt.want(sent), got); diff != "" {
				t.Errorf("two hops down (-want +got):\n%s", diff)
			}
		})
	}
}

func TestForgedMetadataIsNotForwarded(t *testing.T) {
	forged := metadata.Pairs("x-request-priority", "high", "x-request-tenant", strings.Repeat("a", 32), "x-request-calls-served", "9")
	check := func(ctx context.Context) error {
		if got := classOf(ctx); len(got) > 0 {
			return status.Errorf(codes.InvalidArgument, "the backend believes %v", got)
		}
		return nil
	}
	runBothKinds(t, "by a handler that copies its metadata", func(t *testing.T, call caller) {
		toBack := serve(t, prumogrpc.Server{Trust: everyone}, check).plain()
		front := serve(t, prumogrpc.Server{}, func(ctx context.Context) error {
			md, _ := metadata.FromIncomingContext(ctx)
			return unary(metadata.NewOutgoingContext(ctx, md), toBack)
		})
		if err := call(metadata.NewOutgoingContext(t.Context(), forged), front.plain()); err != nil {
			t.Error(err)
		}
	})
	runBothKinds(t, "by a Client", func(t *testing.T, call caller) {
		toBack := serve(t, prumogrpc.Server{Trust: everyone}, check).through(steadyClient())
		if err := call(metadata.NewOutgoingContext(t.Context(), forged), toBack); err != nil {
			t.Error(err)
		}
	})
}

func TestOnlyACallThatSucceedsCountsAsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		toBack := serve(t, prumogrpc.Server{}, inTurn(succeed, unavailable, succeed)).through(steadyClient())
		var got string
		front := serve(t, prumogrpc.Server{}, func(ctx context.Context) error {
			for range 3 {
				_ = unary(ctx, toBack)
			}
			got = classOf(ctx)["x-request-calls-served"]
			return nil
		})
		if err := unary(t.Context(), front.plain()); err != nil || got != "2" {
			t.Errorf("got %v with %q calls served, want 2", err, got)
		}
	})
}
