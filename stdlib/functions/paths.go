package functions

import (
	"path"
	"strings"

	glob "mvdan.cc/sh/v3/pattern"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/pattern"
)

// Place is the keys of the context that settle a relative path.
var Place = []string{"cwd", "home"}

func pathFunctions() []schema.Function {
	twoPaths := params{value.Strings, value.Strings}
	return []schema.Function{
		{
			Name: "path_within", Params: twoPaths, Ambient: Place, Result: value.Bools, Call: pathWithin,
			Doc: "path_within(path, dir): the path is that folder or lies under it.",
		},
		checkConstant(schema.Function{
			Name: "path_matches", Params: twoPaths, Ambient: Place, Result: value.Bools, Call: pathMatches,
			Doc: "path_matches(path, pattern): the path fits a pattern where * stays in one segment and ** spans any number.",
		}, 1, func(text string) error {
			_, err := pathGlobs(text)
			return err
		}),
		{
			Name: "path_resolve", Params: params{value.Strings}, Ambient: Place, Result: value.Strings,
			Call: func(args []value.Value) value.Value {
				if unclear(args[0].Text()) {
					return unclearPath()
				}
				return value.String(resolve(args[0].Text(), args[1].Text(), args[2].Text()))
			},
			Doc: "path_resolve(path): the path without . and .., and absolute if the context has cwd or home.",
		},
		textChange("path_clean", clean, "path_clean(path): the path without ., .. and repeated slashes."),
		textChange("path_base", path.Base, "path_base(path): its last segment."),
	}
}

// unclear reports whether a tool might read a path as something other than POSIX segments.
func unclear(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	drive := len(first) >= 2 && first[1] == ':'
	return name == "" || strings.IndexByte(name, 0) >= 0 || drive || strings.HasSuffix(first, ":") ||
		name[0] == '\\' || strings.Contains(name, `..\`) || strings.Contains(name, `\..`)
}

func unclearPath() value.Value { return value.Unknown("the text is not a POSIX path") }

func unsettledPath() value.Value {
	return value.Unknown("the path is relative, and the context has no cwd or home to settle it")
}

// split gives the place that a path starts from ("/", "~", "~name" or "."), and the rest of it, cleaned.
func split(name string) (root, rest string) {
	switch {
	case strings.HasPrefix(name, "/"):
		return "/", path.Clean(name)[1:]
	case strings.HasPrefix(name, "~"):
		root, name, _ = strings.Cut(name, "/")
		name = strings.TrimLeft(name, "/")
	default:
		root = "."
	}
	if rest = path.Clean(name); rest == "." {
		rest = ""
	}
	return root, rest
}

func clean(name string) string {
	switch root, rest := split(name); {
	case root == "/":
		return path.Clean(name)
	case rest == "":
		return root
	case root == "." && rest[0] != '~':
		return rest
	default:
		return root + "/" + rest
	}
}

func resolve(name, cwd, home string) string {
	root, rest := split(name)
	if root == "." && strings.HasPrefix(cwd, "~") {
		root, rest = split(cwd + "/" + rest)
		name = root + "/" + rest
	}
	switch {
	case root == "." && path.IsAbs(cwd):
		return path.Join(cwd, rest)
	case root == "~" && path.IsAbs(home):
		return path.Join(home, rest)
	}
	return clean(name)
}

func climbs(rest string) bool { return rest == ".." || strings.HasPrefix(rest, "../") }

func pathWithin(args []value.Value) value.Value {
	name, folder, cwd, home := args[0].Text(), args[1].Text(), args[2].Text(), args[3].Text()
	if unclear(name) || unclear(folder) {
		return unclearPath()
	}
	root, rest := split(resolve(name, cwd, home))
	folderRoot, folderRest := split(resolve(folder, cwd, home))
	if root != folderRoot || climbs(rest) || climbs(folderRest) { // What climbs out may climb back in.
		return unsettledPath()
	}
	below, begins := strings.CutPrefix(rest, folderRest)
	return value.Bool(begins && (folderRest == "" || below == "" || below[0] == '/'))
}

var pathGlobs = cached(func(text string) (*pattern.Pattern, error) {
	return compileGlob(text, glob.Filenames|glob.GlobLeadingDot)
})

func pathMatches(args []value.Value) value.Value {
	name, wanted, cwd, home := args[0].Text(), args[1].Text(), args[2].Text(), args[3].Text()
	if unclear(name) {
		return unclearPath()
	}
	root, rest := split(resolve(name, cwd, home))
	wantedRoot, wantedRest := root, wanted
	anywhere := strings.HasPrefix(wanted, "**")
	if !anywhere {
		wantedRoot, wantedRest = split(resolve(wanted, glob.QuoteMeta(cwd, 0), glob.QuoteMeta(home, 0)))
	}
	compiled, err := pathGlobs(wantedRest)
	if err != nil {
		return value.Unknown("the pattern is not valid: " + err.Error())
	}
	if root != wantedRoot || !anywhere && (climbs(rest) || climbs(wantedRest)) {
		return unsettledPath()
	}
	// "dir/**" takes in the folder itself.
	found := compiled.Match(rest) || strings.HasSuffix(wantedRest, "/**") && compiled.Match(rest+"/")
	if !found && anywhere && root != "/" && strings.Contains(strings.TrimPrefix(wanted, "**/"), "/") {
		return unsettledPath() // The folders that it names may be those of the working directory.
	}
	return value.Bool(found)
}
