package naive

import (
	"fmt"
	"slices"
)

func (d *draft) add(format string, args ...any) {
	d.body = append(d.body, condition{text: fmt.Sprintf(format, args...)})
}

func (d *draft) fresh(s sort) string {
	d.names++
	d.vars[s] = append(slices.Clip(d.vars[s]), fmt.Sprint("v", d.names))
	return d.vars[s][len(d.vars[s])-1]
}

// value is an expression of a sort. There must be a variable for a node or a record.
func (d *draft) value(s sort) string {
	if len(d.vars[s]) > 0 && (s < number || d.IntN(2) == 0) {
		return pick(d.Rand, d.vars[s])
	}
	switch {
	case s == tool:
		return `"` + pick(d.Rand, tools) + `"`
	case len(d.vars[record]) == 0 || d.IntN(5) == 0:
		return pick(d.Rand, map[sort][]string{number: numbers, text: texts}[s])
	case s == number:
		return d.value(record) + pick(d.Rand, []string{".x", ".x", ".x", ".x + 1"})
	}
	return fmt.Sprintf(pick(d.Rand, []string{"%s.y", "%s.y", "%s.y", "lower(%s.y)", "%s.l[0]"}), d.value(record))
}

// argument is a wildcard, a new variable or something known.
func (d *draft) argument(s sort) string {
	switch choice := d.IntN(5); {
	case choice == 0:
		return "_"
	case choice <= 2 && s != record && (s != node || len(d.vars[node]) > 0):
		return d.value(s)
	}
	return d.fresh(s)
}

func (d *draft) entryAtom(entry string) {
	switch d.IntN(8) {
	case 0:
		d.add(`message(%s, "user", _, %s)`, entry, d.argument(text))
	case 1:
		d.add(`author(%s, "%s")`, entry, pick(d.Rand, agents))
	default:
		source := pick(d.Rand, append([]string{"result", "result", "output"}, d.extra...))
		d.add("%s(%s, %s, %s, %s)", source, entry, d.argument(tool), d.argument(record), pick(d.Rand, []string{"_", "_", "_x" + fmt.Sprint(d.names)}))
	}
}

func (d *draft) fill(conditions int) {
	for range conditions {
		if len(d.body) == 0 && len(d.vars[record]) == 0 || d.IntN(5) < 2 && len(d.vars[node])+len(d.vars[record]) < 4 {
			d.generate()
		} else {
			d.test()
		}
	}
}

func (d *draft) generate() {
	switch d.IntN(12) {
	case 0:
		d.add("granted(_, %s, %s)", d.argument(tool), d.argument(record))
	case 1:
		d.add("%s(%s)", pick(d.Rand, []string{"input", "ancestor"}), d.argument(node))
	case 2:
		d.add("%s(%s, %s)", pick(d.Rand, []string{"parent", "precedes"}), d.argument(node), d.argument(node))
	case 3:
		later := d.argument(node)
		earlier := d.fresh(node)
		d.add("precedes(%s, %s)", earlier, later)
		d.entryAtom(earlier)
		d.entryAtom(later)
	case 4, 5, 6, 7:
		derived := d.relations[max(d.IntN(len(d.relations)), d.IntN(len(d.relations)))]
		var args []string
		for _, s := range derived.columns {
			args = append(args, d.argument(s))
		}
		d.add("%s", atom(derived.name, args))
	default:
		d.entryAtom(d.argument(node))
	}
}

func (d *draft) nested() *draft {
	return &draft{generator: d.generator, vars: d.vars, depth: d.depth + 1}
}

func (d *draft) test() {
	list := `["s", "t"]`
	if len(d.vars[record]) > 0 && d.IntN(4) != 0 {
		list = fmt.Sprintf(pick(d.Rand, []string{"%s.l", "%s.l", `[%s.y, "a"]`}), d.value(record))
	}
	choices := 15
	if d.depth == 2 {
		choices = 8 // None that nests.
	}
	switch s := pick(d.Rand, []sort{number, text}); d.IntN(choices) {
	case 0, 1:
		d.add("%s %s %s", d.value(s), pick(d.Rand, []string{"=", "=", "!="}), d.value(s))
	case 2:
		d.add("%s %s %s", d.value(number), pick(d.Rand, []string{"<", ">="}), d.value(number))
	case 3:
		d.add("%s in %s", d.value(text), list)
	case 4:
		d.add("%s in %s", d.fresh(text), list)
	case 5:
		from := d.value(s)
		d.add("%s = %s", d.fresh(s), from)
	case 6:
		d.add(pick(d.Rand, []string{`contains(%s, "s")`, `path_within(%s, "/x")`, "listed(%s)", "!listed(%s)"}), d.value(text))
	case 7:
		if len(d.vars[record]) > 0 {
			of := d.value(record)
			d.names++
			d.add(`k%d in ["x", "y"]`, d.names)
			d.add("%s[k%d] = %s", of, d.names, d.value(s))
		} else {
			d.generate()
		}
	case 8, 9:
		inner := d.nested()
		inner.generate()
		inner.fill(1 + d.IntN(2))
		d.body = append(d.body, condition{"!(%s)", []group{inner.body}})
	case 10:
		left, right := d.nested(), d.nested()
		left.fill(1 + d.IntN(2))
		right.fill(1)
		d.body = append(d.body, condition{"(%s ; %s)", []group{left.body, right.body}})
	default:
		d.aggregate()
	}
}

func (d *draft) aggregate() {
	inner := d.nested()
	op := pick(d.Rand, []string{"count", "sum", "sum", "min", "max", "latest", "latest"})
	own := len(inner.vars[node])
	if op == "latest" {
		inner.add(pick(d.Rand, []string{`result(%s, "a", %s, _)`, "output(%s, _, _, %s)"}), inner.fresh(node), inner.fresh(record))
	} else {
		inner.generate()
	}
	inner.fill(d.IntN(3))
	target, result := "", number
	switch op {
	case "latest":
		target, result = inner.vars[node][own], node
	case "count":
	default:
		target = "(" + inner.value(number) + ")"
	}
	name := d.fresh(result)
	d.body = append(d.body, condition{name + " = " + op + " " + target + " : { %s }", []group{inner.body}})
	if result == node {
		d.entryAtom(name)
	} else if d.IntN(2) == 0 {
		d.add("%s > %s", name, pick(d.Rand, numbers))
	}
}
