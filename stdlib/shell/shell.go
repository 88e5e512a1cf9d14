// Package shell works out what a shell command line would run, without running it.
//
// It looks through lists, pipelines, substitutions and the programs that run other programs. It cannot
// see inside a script file, an interpreter such as python, or an alias defined elsewhere.
package shell

import (
	"errors"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// The limits. Past any of them a Script has a Doubt.
const (
	MaxBytes = 2 << 20

	maxLayers = 24     // Of one program running another.
	maxDepth  = 10_000 // Of the syntax tree, and of the parser's stack.
	maxPasses = 8      // Times the text's length that may be parsed, counting `eval` and `sh -c`.
)

// A Script is what a command line does.
type Script struct {
	Commands []Command // `sudo rm x` gives two: sudo, and rm.
	Reads    []Word    // The files of < redirections.
	Writes   []Word    // The files of > redirections.

	// PipesToShell is set if a shell or an interpreter takes its program from a pipe or a substitution.
	PipesToShell bool

	// Doubt, unless empty, says why the script may run more than Commands. It quotes nothing.
	Doubt string
}

// A Command is one program and its arguments.
type Command struct {
	Program string // In lower case, with no folder and no ".exe".
	Args    []Word
}

// An analysis gathers the Script of one command line.
type analysis struct {
	Script
	budget    int  // Bytes that may still be parsed.
	layers    int  // How many programs enclose the present one.
	piped     bool // Standard input comes from another command.
	homeIsSet bool // The script may change $HOME.
}

// Parse analyses a command line in the syntax of Bash.
func Parse(text string) *Script {
	if len(text) > MaxBytes {
		return &Script{Doubt: "the command is too long to analyse"}
	}
	a := &analysis{budget: maxPasses*len(text) + 4096}
	a.script(text)
	return &a.Script
}

func (a *analysis) doubt(why string) {
	if a.Doubt == "" {
		a.Doubt = why
	}
}

const tooDeep = "the command nests too deeply to analyse"

var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash)) }}

func (a *analysis) script(text string) {
	if a.budget -= len(text); a.budget < 0 {
		a.doubt(tooDeep)
		return
	}
	// The parser skips NUL and reads CR as a space; a shell stops at the one and keeps the other in its word.
	if strings.Contains(text, "\x00") || strings.Count(text, "\r") != strings.Count(text, "\r\n") || strings.Contains(text, "\\\r") {
		a.doubt("the command has a control character that shells read in different ways")
	}
	a.homeIsSet = a.homeIsSet || strings.Count(text, "HOME") > strings.Count(text, "$HOME")+strings.Count(text, "${HOME}")
	parser := parsers.Get().(*syntax.Parser)
	file, err := parser.Parse(&shallowReader{text: text}, "")
	parsers.Put(parser)
	if errors.Is(err, errDeep) {
		a.doubt(tooDeep)
	} else if err != nil {
		a.doubt("the command is not valid shell syntax")
	} else {
		a.walk(file, text)
	}
}

var errDeep = errors.New("too deep")

// A shallowReader stops the parser at maxDepth, far short of its own limit. It can, because the parser
// comes back for input every kilobyte.
type shallowReader struct {
	text string
	read int
}

func (r *shallowReader) Read(buffer []byte) (int, error) {
	var frame [1]uintptr
	if r.read >= len(buffer) && runtime.Callers(maxDepth, frame[:]) > 0 {
		return 0, errDeep
	}
	n, err := strings.NewReader(r.text[r.read:]).Read(buffer)
	r.read += n
	return n, err
}

func (a *analysis) walk(file *syntax.File, script string) {
	var outer []bool // a.piped outside each open node.
	fed := map[*syntax.Stmt]bool{}
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			a.piped, outer = outer[len(outer)-1], outer[:len(outer)-1]
			return true
		}
		if len(outer) == maxDepth {
			a.doubt(tooDeep)
			return false
		}
		outer = append(outer, a.piped)
		switch node := node.(type) {
		case *syntax.BinaryCmd:
			if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
				fed[node.Y] = true
			}
		case *syntax.Stmt:
			a.piped = a.piped || fed[node]
			a.redirections(node, script)
		case *syntax.ProcSubst:
			a.piped = a.piped || node.Op == syntax.CmdOut
		default:
			a.visit(node)
		}
		return true
	})
}

func (a *analysis) visit(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.CallExpr:
		a.run(a.words(node.Args...))
	case *syntax.DeclClause:
		a.Commands = append(a.Commands, Command{Program: node.Variant.Value})
	case *syntax.Assign:
		if node.Name != nil && node.Value != nil && holdsCommand(node.Name.Value) {
			a.evaluate(a.word(node.Value))
		}
	case *syntax.ParamExp:
		if node.Exp != nil && node.Exp.Op == syntax.OtherParamOps && node.Exp.Word != nil && node.Exp.Word.Lit() == "P" {
			a.doubt("the command expands a variable as a prompt, which can run commands")
		}
	case *syntax.ExtGlob:
		if strings.ContainsAny(node.Pattern.Value, "`$<>") { // The parser does not look inside.
			a.doubt("the command has an expansion inside a file pattern")
		}
	case *syntax.Word:
		if runsInSubscript(node) {
			a.doubt("the command quotes a substitution in an array subscript, which Bash may run")
		}
	}
}

func (a *analysis) redirections(statement *syntax.Stmt, script string) {
	for _, redirect := range statement.Redirs {
		target := a.word(redirect.Word)
		switch redirect.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			if !endsClearly(redirect, target.Text, script) {
				a.doubt("it is unclear where a here-document in the command ends")
			}
		case syntax.WordHdoc:
			a.piped = a.piped || target.Substituted
		case syntax.RdrIn, syntax.DplIn:
			a.piped = a.piped || target.Substituted
			if redirect.Op == syntax.RdrIn {
				a.Reads = append(a.Reads, target)
			}
		case syntax.RdrInOut:
			a.Reads, a.Writes = append(a.Reads, target), append(a.Writes, target)
		default:
			if descriptor := strings.Trim(target.Text, "0123456789-") == ""; redirect.Op != syntax.DplOut || !descriptor {
				a.Writes = append(a.Writes, target)
			}
		}
	}
}
