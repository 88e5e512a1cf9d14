package shell

import "strings"

// A list is words with a space between them.
type list string

func (l list) has(word string) bool {
	for member := range strings.SplitSeq(string(l), " ") {
		if member == word {
			return word != ""
		}
	}
	return false
}

// options describes the options that a program takes before its operands, with their dashes.
type options struct {
	switches list // Take no value.
	valued   list // Take the next word, unless the value is attached.
	attached list // Take a value only if it is attached.
}

// An option is one that was given, with its value.
type option struct {
	name  string
	value Word
}

// next reads the option word at the front of args, and its value. It reports false if it cannot tell how
// many words that is, and then takes one.
func (o options) next(args []Word) (given []option, rest []Word, sure bool) {
	word, rest := args[0], args[1:]
	withText := func(text string) Word {
		part := word
		part.Text = text
		return part
	}
	takeNext := func(name string) ([]option, []Word, bool) {
		if len(rest) == 0 {
			return given, nil, true
		}
		return append(given, option{name, rest[0]}), rest[1:], !rest[0].Splits && !rest[0].Glob
	}
	name, value, hasValue := strings.Cut(word.Text, "=")
	switch long := strings.HasPrefix(name, "--"); {
	case word.Splits:
		return nil, rest, false
	case o.valued.has(word.Text):
		return takeNext(word.Text)
	case o.switches.has(word.Text), o.attached.has(word.Text):
		return []option{{name: word.Text}}, rest, true
	case hasValue && (long || o.valued.has(name)):
		return []option{{name, withText(value)}}, rest, true
	case long:
		return nil, rest, false
	}
	for i := 1; i < len(word.Text); i++ {
		switch name := "-" + word.Text[i:i+1]; {
		case o.valued.has(name) && i+1 == len(word.Text):
			return takeNext(name)
		case o.valued.has(name), o.attached.has(name):
			return append(given, option{name, withText(word.Text[i+1:])}), rest, true
		case o.switches.has(name):
			given = append(given, option{name: name})
		default:
			return given, rest, false
		}
	}
	return given, rest, true
}

func isOption(word Word) bool { return len(word.Text) > 1 && word.Text[0] == '-' }

// read takes every option from the front of args.
func (o options) read(args []Word) (given []option, operands []Word, sure bool) {
	sure = true
	for len(args) > 0 && isOption(args[0]) {
		if args[0].Text == "--" {
			return given, args[1:], sure
		}
		more, rest, known := o.next(args)
		given, args, sure = append(given, more...), rest, sure && known
	}
	return given, args, sure
}

// Flags lists the options among a command's arguments, up to "--", with no values. "-rf" gives "-rf",
// "-r" and "-f", since only the program knows whether that is one option or two.
func (c Command) Flags() []string {
	var flags []string
	for _, arg := range c.Args {
		if arg.Text == "--" {
			break
		}
		if !isOption(arg) {
			continue
		}
		name, _, _ := strings.Cut(arg.Text, "=")
		flags = append(flags, name)
		for i := 1; len(name) > 2 && i < len(name) && (name[i]|0x20)-'a' < 26; i++ {
			flags = append(flags, "-"+name[i:i+1])
		}
	}
	return flags
}

// Operands lists the arguments that are not options. An option's value is among them.
func (c Command) Operands() []string {
	var operands []string
	ended := false
	for _, arg := range c.Args {
		if ended || !isOption(arg) {
			operands = append(operands, arg.Text)
		} else if _, value, found := strings.Cut(arg.Text, "="); found {
			operands = append(operands, value)
		} else if i := strings.IndexAny(arg.Text, "./~@"); i > 1 { // A path attached to its option, as in -o.env.
			operands = append(operands, arg.Text[i:])
		}
		ended = ended || arg.Text == "--"
	}
	return operands
}
