package souffle_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// TestSouffleSuite runs each program in Soufflé's own tests/evaluation. Every one must give the expected
// rows, or be refused by the name of a feature. One that relies on magic sets may be refused for its size.
func TestSouffleSuite(t *testing.T) {
	root := os.Getenv("SOUFFLE_TESTS")
	if root == "" {
		t.Skip("set SOUFFLE_TESTS to the tests/evaluation folder of a Soufflé checkout")
	}
	paths, err := filepath.Glob(filepath.Join(root, "*", "*.dl"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("there are no programs in %s: %v", root, err)
	}
	passed, refused, tooLarge := 0, 0, 0
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			err := runCase(t, path)
			if fault, ok := errors.AsType[*syntax.Error](err); ok && strings.Contains(fault.Message, " is not supported") {
				t.Logf("refused: %s", fault.Message)
				refused++
			} else if ok && strings.Contains(fault.Message, datalog.ErrBudget.Error()) && needsMagic(read(t, path)) {
				t.Logf("refused: %s", fault.Message)
				tooLarge++
			} else if err != nil {
				t.Fatal(err)
			} else if !t.Failed() {
				passed++
			}
		})
	}
	t.Logf("%d programs: %d gave the expected rows, %d were refused by name, %d spent the work budget for lack of magic sets",
		len(paths), passed, refused, tooLarge)
}

func runCase(t *testing.T, path string) error {
	folder, text := filepath.Dir(path), read(t, path)
	file, err := syntax.ParseSouffle(&syntax.Source{Name: path, Text: text})
	if err != nil {
		return err
	}
	for _, directive := range file.Directives {
		if directive.Name == "input" {
			text += "\n" + facts(file, directive.Subject, read(t, filepath.Join(folder, "facts", directive.Subject+".facts")))
		}
	}
	program, err := load(text)
	if err != nil {
		return err
	}
	for _, directive := range file.Directives {
		name := directive.Subject
		switch directive.Name {
		case "output":
			// Lines are compared, since a symbol may have a line break in it.
			got, want := sortedLines(strings.Join(program.rows(t, name), "\n")), sortedLines(read(t, filepath.Join(folder, name+".csv")))
			if !slices.Equal(got, want) {
				t.Errorf("%s:\n got %.400q\nwant %.400q", name, fmt.Sprint(got), fmt.Sprint(want))
			}
		case "printsize":
			size := fmt.Sprintf("%s\t%d", name, len(program.rows(t, name)))
			if !slices.Contains(sortedLines(read(t, strings.TrimSuffix(path, ".dl")+".out")), size) {
				t.Errorf("unexpected size: %s", size)
			}
		}
	}
	return nil
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func sortedLines(text string) []string {
	return slices.Sorted(strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }))
}

// facts writes the rows of a tab-separated file as facts.
func facts(file *syntax.File, name, rows string) string {
	var text strings.Builder
	columns := columnsOf(file, name)
	for _, row := range sortedLines(rows) {
		fields := strings.Split(row, "\t")
		fields = append(fields, make([]string, len(columns))...)[:len(columns)]
		for i, column := range columns {
			if primitive, _ := resolve(file, column.Type); primitive == "symbol" {
				fields[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(fields[i]) + `"`
			}
		}
		fmt.Fprintf(&text, "%s(%s).\n", name, strings.Join(fields, ", "))
	}
	return text.String()
}

func columnsOf(file *syntax.File, relation string) []syntax.Column {
	return file.Decls[slices.IndexFunc(file.Decls, func(decl *syntax.Decl) bool { return decl.Name == relation })].Columns
}

func resolve(file *syntax.File, name string) (primitive string, compound *syntax.Type) {
	for _, declared := range file.Types {
		if declared.Name == name && declared.Bases != nil {
			return resolve(file, declared.Bases[0])
		} else if declared.Name == name {
			return "", declared
		}
	}
	return name, nil
}

// show writes values as Soufflé does.
func show(file *syntax.File, values []value.Value, columns []syntax.Column, separator string) string {
	shown := make([]string, len(values))
	for i, v := range values {
		switch primitive, compound := resolve(file, columns[i].Type); {
		case primitive == "symbol":
			shown[i] = v.Text()
		case primitive == "float":
			nearest, _ := v.Float64()
			shown[i] = strconv.FormatFloat(nearest, 'g', 9, 64)
		case compound == nil:
			shown[i] = v.String()
		case v.Kind() == value.KindNull:
			shown[i] = "nil"
		case compound.Record:
			shown[i] = "[" + show(file, v.Elements(), compound.Fields, ", ") + "]"
		default:
			name, fields := v.Elements()[0].Text(), v.Elements()[1:]
			branch := compound.Branches[slices.IndexFunc(compound.Branches, func(branch *syntax.Decl) bool { return branch.Name == name })]
			if shown[i] = "$" + name; len(fields) > 0 {
				shown[i] += "(" + show(file, fields, branch.Columns, ", ") + ")"
			}
		}
	}
	return strings.Join(shown, separator)
}
