package cri

import (
	"context"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"container_exporter/internal/source/follow"
)

const (
	// maxMessageSize is four times what containerd sends by default.
	maxMessageSize = 64 << 20
	// window is how much of a stream can arrive before it is read. It is fixed, because gRPC would
	// otherwise ping after each event and reply to size it, which wakes both processes once more.
	window = 256 << 10
)

// Dial makes one gRPC connection, which never reconnects: events would be lost unnoticed.
// Each call on it has a deadline. It dials the socket itself, because gRPC turns a dial's
// error into text. The options in more override the usual ones.
func Dial(ctx context.Context, socket follow.Socket, more ...grpc.DialOption) (conn *grpc.ClientConn, closeConn func(), err error) {
	dialled, err := socket.Dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	unused := make(chan net.Conn, 1)
	unused <- dialled
	close(unused)
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageSize)),
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithStaticConnWindowSize(window),
		grpc.WithUnaryInterceptor(callWithDeadline),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if conn, ok := <-unused; ok {
				return conn, nil
			}
			return nil, fmt.Errorf("%s closed the connection", socket.Runtime)
		}),
	}
	conn, err = grpc.NewClient("passthrough:///"+string(socket.Runtime), append(options, more...)...)
	if err != nil {
		return nil, nil, errors.Join(err, dialled.Close())
	}
	closeConn = func() {
		_ = conn.Close()
		_ = dialled.Close() // gRPC may never have taken the socket.
	}
	return conn, closeConn, nil
}

func callWithDeadline(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, follow.CallTimeout)
	defer cancel()
	return WrapTimeout(invoke(ctx, method, request, reply, conn, options...))
}

// WrapTimeout makes gRPC's error for a missed deadline a [context.DeadlineExceeded].
func WrapTimeout(err error) error {
	if status.Code(err) == codes.DeadlineExceeded {
		return fmt.Errorf("no answer in time: %w", context.DeadlineExceeded)
	}
	return err
}
