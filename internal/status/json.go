package status

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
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

// PrintJSON is for a terminal. It escapes the control characters that JSON lets through and a terminal would obey.
func PrintJSON[T any](out io.Writer, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(string(text), "\n") {
		// DEL is the only one of them that SafeText spells in a way that JSON does not know.
		if _, err := fmt.Fprintln(out, SafeText(strings.ReplaceAll(line, "\x7f", `\u007f`))); err != nil {
			return err
		}
	}
	return nil
}
