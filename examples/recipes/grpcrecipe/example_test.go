package grpcrecipe_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/examples/recipes/grpcrecipe"
	"github.com/prumo/prumo/examples/recipes/internal/logtest"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

func Example() {
	errFull := errors.New("all 16 workers are taken")
	logger := logtest.Stdout(nil)
	mapper := &errmap.Mapper{Logger: logger, Rules: []errmap.Rule{
		errmap.Is(errFull, errmap.Response{Status: 503, Message: "busy"}),
	}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		fmt.Println(err)
		return
	}

	s := grpcrecipe.Server{Logger: logger, Mapper: mapper}
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(s.Unary), grpc.ChainStreamInterceptor(s.Stream))
	pb.RegisterTestServiceServer(server, service{handle: failWith(errFull)})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	c := grpcrecipe.Client{
		Policy:     retry.Policy{Attempts: 2, BaseWait: time.Millisecond, Budget: retry.NewBudget(0.1, 20)},
		Idempotent: []string{pb.TestService_EmptyCall_FullMethodName},
	}
	conn, err := grpc.NewClient(listener.Addr().String(),
		grpc.WithChainUnaryInterceptor(c.Unary), grpc.WithChainStreamInterceptor(c.Stream),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer conn.Close()

	_, err = pb.NewTestServiceClient(conn).EmptyCall(logctx.WithID(context.Background(), "r1"), new(pb.Empty))
	fmt.Println(status.Code(err))
	fmt.Println(err)
	// Output:
	// level=ERROR msg="request failed" error="all 16 workers are taken" status=503 request_id=r1
	// level=ERROR msg=rpc method=/grpc.testing.TestService/EmptyCall code=Unavailable detail=busy request_id=r1
	// level=ERROR msg="request failed" error="all 16 workers are taken" status=503 request_id=r1
	// level=ERROR msg=rpc method=/grpc.testing.TestService/EmptyCall code=Unavailable detail=busy request_id=r1
	// Unavailable
	// retry: gave up after 2 attempts (retries exhausted): rpc error: code = Unavailable desc = busy
}
