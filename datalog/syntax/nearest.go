package syntax

import (
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest is the candidate that name is most likely a slip for, or "".
func Nearest(name string, candidates ...iter.Seq[string]) string {
	const longestName = 200
	best, limit := "", len(name)/3+2
	for _, names := range candidates {
		for _, candidate := range slices.Sorted(names) {
			if len(name)+len(candidate) > longestName {
				continue
			}
			if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < min(limit, len(name)) {
				best, limit = candidate, distance
			}
		}
	}
	return best
}
