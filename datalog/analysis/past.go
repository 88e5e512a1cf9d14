package analysis

import (
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// acrossPast rewrites a call that applies ambient values to something from the history. A relative path in
// an earlier call meant what it did under the working directory of its own time, which no entry records. So
// the call is tried under each set of values that the session has had, and is unknown unless they agree.
func acrossPast(call *ir.Expr) {
	function, once, arity := *call.Function, call.Call, len(call.Args)
	names := function.Ambient
	doubt := value.Unknown("it depends on the " + strings.Join(names, " or ") + ", which changed during the session")
	function.Ambient = append(slices.Clip(names), schema.PastAmbient)
	function.Call = func(args []value.Value) value.Value {
		now, past := args[:len(args)-1], args[len(args)-1].Elements()
		result := once(now)
		if result.Kind() == value.KindUnknown {
			return result
		}
		for _, earlier := range past {
			then := slices.Clone(now)
			for i, name := range names {
				if v := earlier.Field(name); v.Kind() != value.KindAbsent {
					then[arity+i] = v
				}
			}
			if !slices.EqualFunc(then, now, value.Equal) && !value.Equal(once(then), result) {
				return doubt
			}
		}
		return result
	}
	call.Function, call.Call = &function, function.Call
}
