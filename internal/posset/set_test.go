package posset

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSetsAgreeWithMaps(t *testing.T) {
	for _, limit := range []int{70, 700, 300_000} {
		random := rand.New(rand.NewPCG(1, uint64(limit)))
		sets, models := []Set{{}}, []map[int]bool{{}}
		for range 1500 {
			i, j, position := random.IntN(len(sets)), random.IntN(len(sets)), random.IntN(limit)
			set, model := sets[i], maps.Clone(models[i])
			switch random.IntN(4) {
			case 0:
				set = Union(set, sets[j])
				maps.Copy(model, models[j])
			case 1:
				if random.IntN(2) == 0 && !set.Empty() {
					position = set.Max()
				}
				set = set.Without(position)
				delete(model, position)
			default:
				set, model[position] = set.With(position), true
			}
			want := slices.Sorted(maps.Keys(model))
			slices.Reverse(want)
			if got := slices.Collect(set.Descending()); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
			if set.Has(position) != model[position] || set.Len() != len(want) || set.Max() != append(want, -1)[0] {
				t.Fatalf("Has, Len or Max is wrong for %v", want)
			}
			sets, models = append(sets, set), append(models, model)
		}
	}
}

func TestUnionWithAnAncestorSharesTheTree(t *testing.T) {
	var early, late Set
	for position := 0; position < 100_000; position += 3 {
		if late = late.With(position); position == 30_000 {
			early = late
		}
	}
	if Union(early, late) != late || Union(late, early) != late {
		t.Error("the union copied a tree that already held it")
	}
}
