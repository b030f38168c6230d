package containerd

import (
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// recordMessage is a reply that has a container's record, left encoded; [decodeRecord] says why.
// A listing receives each into the same one, since every record has a whole spec and few are kept.
type recordMessage struct{ encoded []byte }

func (m *recordMessage) record() []byte {
	const fieldContainer = 1
	return field(m.encoded, fieldContainer)
}

// keepEncoded is the option of a call whose replies are received into a [recordMessage].
func keepEncoded() grpc.CallOption {
	return grpc.ForceCodecV2(recordCodec{encoding.GetCodecV2(protocodec.Name)})
}

// recordCodec encodes a request as usual.
type recordCodec struct{ encoding.CodecV2 }

func (recordCodec) Unmarshal(data mem.BufferSlice, into any) error {
	message, ok := into.(*recordMessage)
	if !ok {
		return fmt.Errorf("cannot receive a record into a %T", into)
	}
	message.encoded = message.encoded[:0]
	for _, part := range data {
		message.encoded = append(message.encoded, part.ReadOnlyData()...)
	}
	return nil
}
