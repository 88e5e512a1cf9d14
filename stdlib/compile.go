package stdlib

import (
	"fmt"
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// Options are the settings of one compilation.
type Options struct {
	// Config has the rows of the config relation.
	Config map[string]value.Value
	// Functions are the host program's own. One replaces a built-in function with the same name and
	// number of parameters, so that a new built-in breaks no program.
	Functions []schema.Function
	// Extra files are compiled with the policy, like a REPL's scratch rules. Their imports are not followed.
	Extra []*syntax.File
	// Budget is as in datalog.Options.
	Budget int
}

// A Program is a compiled policy.
type Program struct {
	*datalog.Program
	Policy *Policy
	// Prelude is what it was compiled against. Its sources and outputs begin with those of package vocabulary.
	Prelude *schema.Prelude
	// Files is what was compiled, once other dialects were translated.
	Files []*syntax.File
}

// Compile checks and plans the policy. A fault in it is a *syntax.Error.
func (p *Policy) Compile(options Options) (*Program, error) {
	files, prelude, err := p.dialect.lower(slices.Clone(p.files))
	if err != nil {
		return nil, p.locate(err)
	}
	if prelude, err = withFunctions(prelude, options.Functions); err != nil {
		return nil, err
	}
	if IsModule(p.Name()) || IsConstitution(p.Name()) {
		files = append(files, allowTheRest(p.sources[0]))
	}
	files = append(files, options.Extra...)
	keepFunctions(files, prelude)
	var config [][]value.Value
	for _, key := range slices.Sorted(maps.Keys(options.Config)) {
		config = append(config, []value.Value{value.String(key), options.Config[key]})
	}
	program, err := datalog.Compile(files, prelude, datalog.Options{
		Config: map[string][][]value.Value{"config": config}, Budget: options.Budget,
	})
	if err != nil {
		return nil, p.locate(err)
	}
	return &Program{Program: program, Policy: p, Prelude: prelude, Files: files}, nil
}

// allowTheRest is the fact `allow`. Modules and constitutions only ever stop calls, so that importing one
// cannot widen a policy. One that stands alone needs this to allow anything.
func allowTheRest(main *syntax.Source) *syntax.File {
	top := syntax.Pos{Source: main, Line: 1, Column: 1}
	return &syntax.File{Source: main, Rules: []*syntax.Rule{{Pos: top, End: top, Head: &syntax.Atom{Pos: top, Name: "allow"}}}}
}

func withFunctions(base *schema.Prelude, own []schema.Function) (*schema.Prelude, error) {
	prelude := *base
	prelude.Functions = slices.Clone(base.Functions)
	for _, function := range own {
		if function.Name == "" || function.Call == nil || function.Result == 0 {
			return nil, fmt.Errorf("the function %q needs a Name, a Result and a Call", function.Name)
		}
		prelude.Functions = slices.DeleteFunc(prelude.Functions, func(other schema.Function) bool {
			return other.Name == function.Name && len(other.Params) == len(function.Params)
		})
		prelude.Functions = append(prelude.Functions, guarded(function))
	}
	return &prelude, nil
}

// guarded makes a panic in a host's function an Unknown, which denies the one call that it decides.
func guarded(function schema.Function) schema.Function {
	failure := value.Unknown("the function " + function.Name + " panicked")
	guard := func(call schema.Call) schema.Call {
		return func(args []value.Value) (result value.Value) {
			defer func() {
				if recover() != nil {
					result = failure
				}
			}()
			return call(args)
		}
	}
	function.Call = guard(function.Call)
	if prepare := function.Prepare; prepare != nil {
		function.Prepare = func(constants []value.Value) (schema.Call, error) {
			call, err := prepare(constants)
			if call == nil {
				return nil, err
			}
			return guard(call), err
		}
	}
	return function
}
