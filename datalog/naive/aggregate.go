package naive

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/value"
)

func (e *evaluator) aggregate(l *ir.Literal, vars env) []value.Value {
	var sure, doubtful []value.Value
	for i, body := range l.Bodies {
		e.solve(body, vars, True, func(vars env, truth Truth) {
			if target := e.value(l.Targets[i], vars); truth == True && l.Op.Accepts().Has(target.Kind()) {
				sure = append(sure, target)
			} else {
				doubtful = append(doubtful, target)
			}
		})
	}
	if l.Op == ir.Latest {
		return e.latest(distinct(sure), distinct(doubtful))
	}
	if len(doubtful) > 0 || slices.ContainsFunc(sure, func(v value.Value) bool { return v.Kind() != sure[0].Kind() }) {
		return []value.Value{unknown}
	}
	result := value.Absent()
	switch {
	case l.Op == ir.Count || l.Op == ir.Sum:
		result = value.Int(0)
		for _, amount := range sure {
			result = value.Add(result, amount)
		}
	case len(sure) == 0:
	case l.Op == ir.Min:
		result = slices.MinFunc(sure, value.Compare)
	default:
		result = slices.MaxFunc(sure, value.Compare)
	}
	return []value.Value{result}
}

func distinct(values []value.Value) []value.Value {
	slices.SortFunc(values, value.Compare)
	return slices.CompactFunc(values, value.Equal)
}

func (e *evaluator) latest(sure, doubtful []value.Value) []value.Value {
	among := func(nodes []value.Value, node value.Value) bool {
		return slices.ContainsFunc(nodes, func(other value.Value) bool { return value.Equal(other, node) })
	}
	superseded := func(node value.Value) bool {
		return slices.ContainsFunc(e.Rows["precedes"], func(pair []value.Value) bool {
			return value.Equal(pair[0], node) && among(sure, pair[1])
		})
	}
	for _, node := range doubtful {
		if !among(sure, node) && !superseded(node) {
			return []value.Value{unknown}
		}
	}
	var latest []value.Value
	for _, node := range sure {
		if !superseded(node) {
			latest = append(latest, node)
		}
	}
	return latest
}
