package sasy

import (
	_ "embed"
	"slices"
	"sync"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/functions"
	"github.com/forebear-dev/forebear/stdlib/sasy/functors"
	"github.com/forebear-dev/forebear/stdlib/sasy/souffle"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

// The sources that the SASY prelude adds to the native ones.
const (
	Actions        = "Actions"
	ActionMetadata = "ActionMetadata"
	Entity         = "Entity"
	TenantID       = "TenantId"

	SentMessage     = "SentMessage"
	ToolResult      = "ToolResult"
	MessageMetadata = "MessageMetadata"
	SessionParent   = "session_parent"
	EdgeDetails     = "edge_details"

	current         = "Current"
	currentDepends  = "CurrentDepends"
	reachableFrom   = "ReachableFrom"
	sessionPrecedes = "session_precedes"
)

// PreludeName is the file that messages place the prelude's own rules in.
const PreludeName = "std/sasy"

func sources() []schema.Source {
	type columns = []schema.Column
	text := func(name string) schema.Column { return schema.Column{Name: name, Kinds: value.Strings} }
	bulky := func(name string, kinds value.Kinds) schema.Column {
		return schema.Column{Name: name, Kinds: kinds, Bulky: true}
	}
	node, index, from := text("node"), schema.Column{Name: "index", Kinds: value.Numbers}, bulky("input", value.Strings)
	ordered := columns{text("earlier"), text("later")}
	return []schema.Source{
		{Name: Actions, Scope: schema.Requested, Columns: columns{index, bulky("action", value.Arrays)}, Doc: "The action being checked."},
		{Name: ActionMetadata, Scope: schema.Requested, Columns: columns{index, text("name"), text("a"), text("b")}, Doc: "Facts sent with the check."},
		{Name: Entity, Scope: schema.Requested, Columns: columns{text("name")}, Doc: "Whom the caller says it acts for."},
		{Name: TenantID, Scope: schema.Requested, Columns: columns{text("name")}, Doc: "The session's tenant."},
		{Name: currentDepends, Scope: schema.Earlier, Shape: schema.Members, Columns: columns{node}, Doc: "What the inputs depend on."},
		{Name: reachableFrom, Scope: schema.Earlier, Shape: schema.Precedes, Columns: ordered, Doc: "Dependencies among CurrentDepends."},
		{Name: SentMessage, Scope: schema.Session, Columns: columns{node, bulky("message", value.Arrays)}, Doc: "Every message of the session."},
		{
			Name: ToolResult, Scope: schema.Session, Doc: "Every successful tool result of the session.",
			Columns: columns{node, {Name: "tool", Kinds: value.Strings, Selects: true}, bulky("args", value.Strings)},
		},
		{Name: MessageMetadata, Scope: schema.Session, Columns: columns{node, bulky("text", value.Strings)}, Doc: "What the adapter recorded with a node."},
		{Name: SessionParent, Scope: schema.Session, Shape: schema.Edges, Columns: columns{node, from}, Doc: "parent, over the whole session."},
		// With this, the engine never builds a policy's own transitive closure of Edge.
		{Name: sessionPrecedes, Scope: schema.Session, Shape: schema.Precedes, Columns: ordered, Doc: "precedes, over the whole session."},
		{
			Name: EdgeDetails, Scope: schema.Session, Doc: "What a SASY client recorded with a dependency.",
			Columns: columns{node, from, {Name: "data", Kinds: value.Arrays}, text("entity")},
		},
	}
}

var (
	//go:embed declarations.dl
	declarationsText string
	//go:embed prelude.dl
	preludeText string
)

// A language is all that every SASY policy is translated and compiled against.
type language struct {
	environment souffle.Environment
	prelude     *schema.Prelude
	rules       *syntax.File
	supplied    map[string]bool // The relations that a policy may read but not define.
}

var theLanguage = sync.OnceValue(func() *language {
	signatures, table := functors.All()
	table = append(append(table, souffle.Functions()...), metadataFacts())
	native := slices.DeleteFunc(functions.All(), func(native schema.Function) bool {
		return slices.ContainsFunc(table, func(own schema.Function) bool { return own.Name == native.Name })
	})
	l := &language{
		environment: souffle.Environment{
			Declarations: must(syntax.ParseSouffle(&syntax.Source{Name: PreludeName, Text: declarationsText})),
			Functors:     signatures, Reserved: map[string]bool{},
		},
		prelude:  vocabulary.Prelude(append(table, native...)),
		rules:    must(syntax.Parse(&syntax.Source{Name: PreludeName, Text: preludeText})),
		supplied: map[string]bool{},
	}
	l.prelude.Sources, l.prelude.PlainEquality = append(l.prelude.Sources, sources()...), true
	reserved := l.environment.Reserved
	reserved["matches"] = true // The rules made from @tool_pattern call it.
	for _, source := range l.prelude.Sources {
		reserved[source.Name] = true
	}
	for _, output := range l.prelude.Outputs {
		reserved[output.Name] = true
	}
	for _, rule := range l.rules.Rules {
		reserved[rule.Head.Name] = true
	}
	for _, decl := range l.environment.Declarations.Decls {
		l.supplied[decl.Name] = reserved[decl.Name] && decl.Name != unauthorized
		delete(reserved, decl.Name)
	}
	return l
})

func must(file *syntax.File, err error) *syntax.File {
	if err != nil {
		panic(err)
	}
	return file
}

// AppendedMetadata is the config key of the PolicyMetadata facts that were added to a running session.
// Its value is an array of [name, a, b].
const AppendedMetadata = "sasy:appended"

// metadataFacts reads one entry of the config as PolicyMetadata. The value is a, or an array whose
// elements are each a or [a, b].
func metadataFacts() schema.Function {
	return schema.Function{
		Name: "metadata_facts", Params: []value.Kinds{value.Strings, value.JSON}, Result: value.Arrays, Elements: value.Arrays,
		Call: func(args []value.Value) value.Value {
			var facts []value.Value
			for _, setting := range asList(args[1]) {
				fact := []value.Value{args[0], value.String(""), value.String("")}
				columns := fact[1:]
				if args[0].Text() == AppendedMetadata {
					columns = fact
				}
				if len(asList(setting)) > len(columns) {
					return value.Unknown("an entry of the config has more values than PolicyMetadata has columns")
				}
				for i, part := range asList(setting) {
					if columns[i] = part; part.Kind() != value.KindString {
						columns[i] = value.String(part.String())
					}
				}
				facts = append(facts, value.Array(fact...))
			}
			return value.Array(facts...)
		},
	}
}

func asList(v value.Value) []value.Value {
	if v.Kind() == value.KindArray {
		return v.Elements()
	}
	return []value.Value{v}
}
