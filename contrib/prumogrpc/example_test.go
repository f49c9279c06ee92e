package prumogrpc_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/contrib/prumogrpc"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/shed"
)

var errNoOrder = errors.New("no rows in table orders")

// orders fails with a transient error, and then finds no order.
type orders struct {
	pb.UnimplementedTestServiceServer
	warm bool
}

func (o *orders) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) {
	if !o.warm {
		o.warm = true
		return nil, retry.After(errors.New("cache is cold"), 10*time.Millisecond)
	}
	return nil, errNoOrder
}

// The client obeys the server's pushback, and both attempts have the caller's
// request id. The text of the errors is only in the server's log.
func Example() {
	logger := slog.New(logctx.NewHandler(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTimes}), nil))
	mapper := &errmap.Mapper{Logger: logger, Rules: []errmap.Rule{
		errmap.Is(errNoOrder, errmap.Response{Status: 404, Message: "no such order"}),
	}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		fmt.Println(err)
		return
	}

	gate := &shed.Gate{Name: "orders"}
	s := prumogrpc.Server{Logger: logger, Mapper: mapper, GateFor: func(string) *shed.Gate { return gate }}
	server := grpc.NewServer(s.Options()...)
	pb.RegisterTestServiceServer(server, new(orders))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	c := prumogrpc.NewClient(pb.TestService_EmptyCall_FullMethodName) // the idempotent methods
	creds := grpc.WithTransportCredentials(insecure.NewCredentials())
	conn, err := grpc.NewClient(listener.Addr().String(), append(c.Options(), creds)...)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer conn.Close()

	_, err = pb.NewTestServiceClient(conn).EmptyCall(logctx.WithID(context.Background(), "r1"), new(pb.Empty))
	st := status.Convert(err)
	fmt.Println("the caller gets:", st.Code(), st.Message())
	// Output:
	// level=ERROR msg="request failed" error="cache is cold" status=503 request_id=r1
	// level=WARN msg=rpc method=/grpc.testing.TestService/EmptyCall code=Unavailable detail=Unavailable request_id=r1
	// level=INFO msg="request failed" error="no rows in table orders" status=404 request_id=r1
	// level=INFO msg=rpc method=/grpc.testing.TestService/EmptyCall code=NotFound detail="no such order" request_id=r1
	// the caller gets: NotFound no such order
}

func withoutTimes(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey || a.Key == "duration" {
		return slog.Attr{}
	}
	return a
}
