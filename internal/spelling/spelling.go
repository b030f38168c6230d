// Package spelling finds what a misspelt word was meant to be.
package spelling

import "strings"

// maxCompared bounds the work that a very long word can cause.
const maxCompared = 100

// Nearest returns the known word that is the fewest edits from word, the first of
// equals. Case and the kind of separator count for nothing, and a known word that
// holds the whole of word is near, whatever else it has.
func Nearest[Word ~string](word string, known []Word) Word {
	word = fold(word[:min(len(word), maxCompared)])
	var nearest Word
	var least float64
	for i, candidate := range known {
		folded := fold(string(candidate))
		cost := float64(distance(word, folded))
		if len(word) > 2 && strings.Contains(folded, word) {
			cost = min(cost, 2+cost/maxCompared)
		}
		if i == 0 || cost < least {
			nearest, least = candidate, cost
		}
	}
	return nearest
}

var separators = strings.NewReplacer("_", "-", ".", "-")

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	edits := make([][]int, len(a)+1)
	for i := range edits {
		edits[i] = make([]int, len(b)+1)
		for j := range edits[i] {
			if i == 0 || j == 0 {
				edits[i][j] = i + j
				continue
			}
			change := edits[i-1][j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			edits[i][j] = min(change, edits[i-1][j]+1, edits[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				edits[i][j] = min(edits[i][j], edits[i-2][j-2]+1)
			}
		}
	}
	return edits[len(a)][len(b)]
}
