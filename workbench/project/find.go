// Package project works on a folder of policies and their tests: it starts one, finds its files, and
// formats them.
package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/stdlib"
)

// Find replaces each folder among the paths by the files under it that wanted accepts. No paths means the
// current folder. It stays out of hidden folders and those of other tools' packages.
func Find(paths []string, wanted func(path string) bool) (files []string, err error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	seen := map[string]bool{}
	add := func(path string) {
		if path = filepath.Clean(path); !seen[path] {
			files, seen[path] = append(files, path), true
		}
	}
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil && !slices.Contains(stdlib.Modules(), root) {
			return nil, err
		}
		if err != nil || !info.IsDir() {
			add(root)
			continue
		}
		err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || name == ".":
				return err
			case strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"node_modules", "site-packages", "vendor"}, entry.Name()):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir() && wanted(name):
				add(filepath.Join(root, filepath.FromSlash(name)))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// IsDatalog reports whether a path is named like a Datalog file.
func IsDatalog(path string) bool { return strings.EqualFold(filepath.Ext(path), ".dl") }

// Compile compiles the files that none of the others imports: a part of a policy makes sense only within the
// whole. It goes on past a file that fails, and returns the fault of each.
func Compile(files []string) (programs []*stdlib.Program, faults []error) {
	var policies []*stdlib.Policy
	imported, failed := map[string]bool{}, map[string]error{}
	for _, file := range files {
		if imported[file] {
			continue
		}
		policy, err := stdlib.Load(file)
		if err != nil {
			failed[file] = err
			continue
		}
		for _, part := range policy.Sources()[1:] {
			imported[policy.Path(part.Name)] = true
		}
		policies = append(policies, policy)
	}
	for _, file := range files {
		// A part of a SASY policy does not load by itself, and a broken part fails each policy in the same way.
		if err := failed[file]; err != nil && !imported[file] && !slices.ContainsFunc(faults, func(other error) bool { return other.Error() == err.Error() }) {
			faults = append(faults, err)
		}
	}
	for _, policy := range policies {
		if imported[policy.Path(policy.Name())] {
			continue
		}
		if program, err := policy.Compile(stdlib.Options{}); err != nil {
			faults = append(faults, err)
		} else {
			programs = append(programs, program)
		}
	}
	return programs, faults
}
