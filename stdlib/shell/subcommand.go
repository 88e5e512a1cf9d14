package shell

import (
	"slices"
	"strings"
)

// globalOptions has what well-known programs take before their subcommand.
func globalOptions(program string) options {
	switch program {
	case "git":
		return options{
			valued: "-C -c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix",
			switches: "-p -P -v -h --paginate --no-pager --bare --version --help --no-replace-objects --no-lazy-fetch --no-advice " +
				"--no-optional-locks --literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs --exec-path",
		}
	case "docker", "podman":
		return options{
			valued:   "-H -c -l --host --context --config --log-level --tlscacert --tlscert --tlskey",
			switches: "-D -v --debug --tls --tlsverify --version --help",
		}
	case "kubectl", "oc", "helm":
		return options{
			valued:   "-n -s -v --namespace --context --kube-context --kubeconfig --cluster --user --server --token --as --request-timeout",
			switches: "--insecure-skip-tls-verify --debug --help",
		}
	case "npm":
		return options{valued: "-w -C --workspace --prefix --registry --loglevel", switches: "-g -s -q -y --global --silent --quiet --yes"}
	case "pnpm", "yarn":
		return options{valued: "-C -F --dir --cwd --filter", switches: "-r -s -w --recursive --silent"}
	case "aws":
		return options{valued: "--profile --region --output --endpoint-url --query", switches: "--debug --no-cli-pager --no-paginate"}
	case "gh":
		return options{valued: "-R --repo"}
	case "go":
		return options{valued: "-C"}
	case "cargo":
		return options{valued: "-C -Z --config --color", switches: "-q -v --quiet --verbose --locked --offline --frozen"}
	case "pip", "pip3", "uv", "poetry":
		return options{valued: "--directory --project --python --proxy --cache-dir", switches: "-q -v --quiet --verbose --no-cache-dir"}
	case "apt", "apt-get":
		return options{valued: "-o -c -t", switches: "-y -q -s --yes --quiet"}
	case "systemctl":
		return options{valued: "-H -M -t --host --machine --type", switches: "-q -f --user --system --now --no-pager --force --quiet"}
	}
	return options{}
}

// subcommands gives the places in c.Args that may hold the subcommand, likeliest first. There are several
// after an unfamiliar option, whose value the next word may be.
func (c Command) subcommands() (places []int, computed bool) {
	const mostPlaces = 16 // A policy may join each with the whole command.
	known, mayBeValue := globalOptions(c.Program), false
	for args := c.Args; len(args) > 0; {
		switch word := args[0]; {
		case word.Splits || !word.Known() && !isOption(word) || len(places) == mostPlaces:
			return places, true
		case word.Text == "--", strings.HasPrefix(word.Text, "+"): // As in `cargo +nightly`.
			args, mayBeValue = args[1:], false
		case isOption(word):
			_, rest, sure := known.next(args)
			if !sure && len(args)-len(rest) > 1 {
				return places, true
			}
			args, mayBeValue = rest, !sure && !strings.Contains(word.Text, "=")
		default:
			if places = append(places, len(c.Args)-len(args)); !mayBeValue {
				return places, false
			}
			args, mayBeValue = args[1:], false
		}
	}
	return places, false
}

// Subcommands lists the words that may be the subcommand, likeliest first. It ends with Gap if any word may be.
func (c Command) Subcommands() []string {
	places, computed := c.subcommands()
	var names []string
	for _, place := range places {
		names = append(names, c.Args[place].Text)
	}
	if computed {
		names = append(names, Gap)
	}
	return names
}

// Runs reports whether the script runs a program, with that subcommand unless it is "". If it gives a
// doubt, the answer is not known.
func (s *Script) Runs(program, subcommand string) (runs bool, doubt string) {
	program, _ = Word{Text: program}.program()
	doubt = s.Doubt
	for _, command := range s.Commands {
		if command.Program != program {
			continue
		}
		if subcommand == "" {
			return true, ""
		}
		switch names := command.Subcommands(); {
		case len(names) > 0 && names[0] == subcommand:
			return true, ""
		case slices.Contains(names, Gap):
			doubt = "a subcommand is computed"
		case slices.Contains(names, subcommand):
			doubt = "an unfamiliar option hides which word is the subcommand"
		}
	}
	return false, doubt
}
