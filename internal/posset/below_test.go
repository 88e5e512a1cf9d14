package posset

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBelow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, gap := range []int{1, 3, 200, 9000} {
		var set Set
		for position := random.IntN(gap); position < 40_000; position += 1 + random.IntN(gap) {
			set = set.With(position)
		}
		for _, n := range []int{0, 1, 64, 512, 513, 4096, 32_768, 50_000, random.IntN(40_000), random.IntN(40_000)} {
			want := slices.DeleteFunc(slices.Collect(set.Descending()), func(position int) bool { return position >= n })
			below := set.Below(n)
			if got := slices.Collect(below.Descending()); !slices.Equal(got, want) || len(want) > 0 && below.Max() != want[0] || below.Empty() != (len(want) == 0) {
				t.Errorf("gap %d: Below(%d) has %d positions up to %d, want %d", gap, n, len(got), below.Max(), len(want))
			}
		}
	}
}
