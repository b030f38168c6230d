package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
)

// WriteJSON encodes one container at a time, where encoding/json would hold the whole text.
func WriteJSON(w io.Writer, node Node) error {
	head, err := json.Marshal(struct {
		Node
		Containers []Container `json:"containers,omitempty"` // It hides the node's.
	}{Node: node})
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // It keeps the first error for Flush.
	_, _ = out.Write(bytes.TrimSuffix(head, []byte("}")))
	_, _ = out.WriteString(`,"containers":[`)
	encoder := json.NewEncoder(out)
	for i, c := range node.Containers {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if err := encoder.Encode(c); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}
