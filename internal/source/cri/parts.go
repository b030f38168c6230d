package cri

import (
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// inParts has a call's reply passed to use one list item at a time, and not returned. CRI sends a
// listing as one message, which takes several times its size once all of it is decoded.
func inParts[Reply proto.Message](use func(Reply)) grpc.CallOption {
	return grpc.ForceCodecV2(partsCodec[Reply]{CodecV2: encoding.GetCodecV2(grpcproto.Name), use: use})
}

type partsCodec[Reply proto.Message] struct {
	encoding.CodecV2

	use func(Reply)
}

// Unmarshal relies on each field of an encoded message being such a message itself.
func (c partsCodec[Reply]) Unmarshal(data mem.BufferSlice, into any) error {
	part, ok := into.(Reply)
	if !ok {
		return fmt.Errorf("the reply is a %T, not a %T", into, part)
	}
	for rest := data.Materialize(); len(rest) > 0; {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if err := proto.Unmarshal(rest[:size], part); err != nil {
			return err
		}
		c.use(part)
		rest = rest[size:]
	}
	return nil
}
