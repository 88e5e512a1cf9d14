package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// CompilePython reads an expression in the syntax of Python's re module, to search text that has been
// through Fold. Atomic groups and possessive repeats are read as plain ones, which match at least as much.
func CompilePython(expression string) (*Pattern, error) {
	if len(expression) > MaxBytes {
		return nil, errTooLarge
	}
	t := &translator{rest: expression, out: []byte("(?i)"), atom: -1}
	for t.rest != "" {
		if err := t.next(); err != nil {
			return nil, err
		}
	}
	tree, err := syntax.Parse(string(t.out), syntax.Perl)
	if err != nil {
		return nil, describe(err)
	}
	t.restoreRepeats(tree)
	return newPattern(tree, !t.ascii)
}

// A translator rewrites Python's syntax as Go's.
type translator struct {
	rest    string
	out     []byte
	atom    int // Where in out the last thing that can be repeated begins, or -1.
	groups  []openGroup
	repeats [][2]int
	ascii   bool
	flags
}

type flags struct{ verbose, multiline bool }

type openGroup struct {
	start int
	outer flags
}

var (
	countedRepeat = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:(\d+)|(\d*),(\d*))\}`) })
	groupFlags    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([aimsux]*)(?:-([imsx]+))?([:)])`) })

	errBackreference = errors.New("backreferences are not supported, since they cannot be matched in linear time")
	errLookaround    = errors.New("lookahead and lookbehind are not supported, since they cannot be matched in linear time")
)

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) takeRune() rune {
	r, width := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[width:]
	return r
}

func (t *translator) takeThrough(end string) (before string, found bool) {
	before, t.rest, found = strings.Cut(t.rest, end)
	return before, found
}

func (t *translator) emitAtom(text string)  { t.atom, t.out = len(t.out), append(t.out, text...) }
func (t *translator) emitOther(text string) { t.atom, t.out = -1, append(t.out, text...) }

func (t *translator) emitLiteral(r rune) { t.emitAtom(quote(foldRune(r))) }

func quote(r rune) string { return `\x{` + strconv.FormatInt(int64(r), 16) + `}` }

func (t *translator) next() error {
	switch r := t.takeRune(); {
	case t.verbose && strings.ContainsRune(" \t\n\r\v\f", r):
	case t.verbose && r == '#':
		t.takeThrough("\n")
	case r == '\\':
		return t.escape()
	case r == '[':
		return t.class()
	case r == '(':
		return t.open()
	case r == ')':
		return t.close()
	case r == '*':
		return t.repeat(0, -1)
	case r == '+':
		return t.repeat(1, -1)
	case r == '?':
		return t.repeat(0, 1)
	case r == '{' && countedRepeat().MatchString(t.rest):
		return t.counted()
	case r == '$' && !t.multiline:
		t.emitOther(`\n?\z`)
	case r == '|', r == '^', r == '$':
		t.emitOther(string(r))
	case r == '.':
		t.emitAtom(".")
	default:
		t.emitLiteral(r)
	}
	return nil
}

func (t *translator) counted() error {
	parts := countedRepeat().FindStringSubmatch(t.rest)
	t.take(parts[0])
	count := func(digits string, otherwise int) int {
		if digits == "" {
			return otherwise
		}
		n, _ := strconv.Atoi(digits) // Out of range it gives the largest int.
		return min(n, maxSize+1)
	}
	return t.repeat(count(parts[1]+parts[2], 0), count(parts[1]+parts[3], -1))
}

// repeat wraps the last atom in a numbered group, to become a repeat after parsing: Go's parser refuses
// counts over 1,000.
func (t *translator) repeat(least, most int) error {
	if t.atom < 0 {
		return errors.New("a repeat has nothing before it to repeat")
	}
	if most >= 0 && most < least {
		return errors.New("a repeat's minimum is greater than its maximum")
	}
	t.out = slices.Insert(t.out, t.atom, fmt.Appendf(nil, "(?P<%d>", len(t.repeats))...)
	t.repeats = append(t.repeats, [2]int{least, most})
	t.emitOther(")")
	_ = t.take("?") || t.take("+")
	return nil
}

func (t *translator) restoreRepeats(tree *syntax.Regexp) {
	if number, err := strconv.Atoi(tree.Name); tree.Op == syntax.OpCapture && err == nil {
		tree.Op, tree.Min, tree.Max = syntax.OpRepeat, t.repeats[number][0], t.repeats[number][1]
	}
	for _, sub := range tree.Sub {
		t.restoreRepeats(sub)
	}
}

func (t *translator) open() error {
	group := openGroup{start: len(t.out), outer: t.flags}
	opening := "(?:"
	switch {
	case !t.take("?"), t.take(">"):
	case t.take("P<"):
		if _, closed := t.takeThrough(">"); !closed {
			return errors.New("a group's name is not closed")
		}
	case t.take("#"):
		if _, closed := t.takeThrough(")"); !closed {
			return errors.New("a comment is not closed")
		}
		return nil
	case t.take("P="), t.take("("):
		return errBackreference
	case t.take("="), t.take("!"), t.take("<="), t.take("<!"):
		return errLookaround
	default:
		var err error
		if opening, err = t.setFlags(); err != nil {
			return err
		}
	}
	if strings.HasSuffix(opening, ":") {
		t.groups = append(t.groups, group)
	}
	t.emitOther(opening)
	return nil
}

// setFlags reads what follows "(?" in "(?ms)" or "(?x-s:", and gives Go's spelling of it.
func (t *translator) setFlags() (string, error) {
	parts := groupFlags().FindStringSubmatch(t.rest)
	if parts == nil {
		return "", errors.New(`unknown flag or extension after "(?"`)
	}
	t.take(parts[0])
	on, off, end := parts[1], parts[2], parts[3]
	if strings.Contains(off, "i") {
		return "", errors.New("a constitution's patterns always ignore case, so (?-i:…) could never work")
	}
	if strings.Contains(on, "a") && end == ":" {
		return "", errors.New("the flag (?a) is supported only for a whole pattern")
	}
	setting := func(flag string, current bool) bool {
		return strings.Contains(on, flag) || current && !strings.Contains(off, flag)
	}
	t.ascii, t.verbose, t.multiline = setting("a", t.ascii), setting("x", t.verbose), setting("m", t.multiline)
	shared := strings.NewReplacer("a", "", "u", "", "x", "")
	if off = shared.Replace(off); off != "" {
		off = "-" + off
	}
	return "(?i" + shared.Replace(on) + off + end, nil
}

func (t *translator) close() error {
	if len(t.groups) == 0 {
		return errors.New("unexpected )")
	}
	group := t.groups[len(t.groups)-1]
	t.groups = t.groups[:len(t.groups)-1]
	t.out = append(t.out, ')')
	t.atom, t.flags = group.start, group.outer
	return nil
}

func (t *translator) escape() error {
	switch {
	case t.take("A"):
		t.emitOther(`\A`)
	case t.take("Z"), t.take("z"):
		t.emitOther(`\z`)
	case t.take("b"):
		t.emitOther(`\b`)
	case t.take("B"):
		t.emitOther(`\B`)
	default:
		r, class, err := t.escaped(false)
		if class == "" {
			t.emitLiteral(r)
		} else {
			t.emitAtom("(?-i:[" + class + "])") // These classes have both cases already, and folding them is slow.
		}
		return err
	}
	return nil
}

func (t *translator) class() error {
	out := "["
	if t.take("^") {
		out = "[^"
	}
	for first := true; first || !t.take("]"); first = false {
		low, class, err := t.member()
		switch {
		case err != nil:
			return err
		case !strings.HasPrefix(t.rest, "-]") && t.take("-"):
			high, highClass, err := t.member()
			if err != nil {
				return err
			}
			if class != "" || highClass != "" || high < low {
				return errors.New("invalid character class range")
			}
			out += quote(low) + "-" + quote(high)
		case class != "":
			out += class
		default:
			out += quote(foldRune(low))
		}
	}
	t.emitAtom(out + "]")
	return nil
}

func (t *translator) member() (r rune, class string, err error) {
	switch {
	case t.rest == "":
		return 0, "", errors.New("missing closing ]")
	case t.take(`\b`):
		return '\b', "", nil
	case t.take(`\`):
		return t.escaped(true)
	}
	return t.takeRune(), "", nil
}

// escaped reads what follows a backslash: one character, or the inside of a class such as \d.
func (t *translator) escaped(inClass bool) (r rune, class string, err error) {
	if t.rest == "" {
		return 0, "", errors.New("trailing backslash")
	}
	octal := t.rest[:min(3, len(t.rest))]
	octal = octal[:len(octal)-len(strings.TrimLeft(octal, "01234567"))]
	if len(octal) == 3 || octal != "" && (inClass || octal[0] == '0') {
		return t.code(len(octal), 8)
	}
	switch r = t.takeRune(); {
	case strings.ContainsRune("dDsSwW", r):
		return 0, namedClass(r, t.ascii), nil
	case strings.ContainsRune("afnrtv", r):
		return rune("\a\f\n\r\t\v"[strings.IndexRune("afnrtv", r)]), "", nil
	case strings.ContainsRune("xuU", r):
		return t.code(2<<strings.IndexRune("xuU", r), 16)
	case r == 'N':
		return 0, "", errors.New(`\N{…} is not supported; write the character or its \u code`)
	case r >= '1' && r <= '9':
		return 0, "", errBackreference
	case r < utf8.RuneSelf && unicode.IsLetter(r):
		return 0, "", fmt.Errorf(`unknown escape \%c`, r)
	}
	return r, "", nil
}

func (t *translator) code(digits, base int) (rune, string, error) {
	if len(t.rest) >= digits {
		if n, err := strconv.ParseUint(t.rest[:digits], base, 32); err == nil && n <= unicode.MaxRune {
			t.rest = t.rest[digits:]
			return rune(n), "", nil
		}
	}
	return 0, "", errors.New("invalid character code")
}

func namedClass(name rune, ascii bool) string {
	const space = `\t-\r\x1c-\x1f\x85\pZ`
	switch {
	case ascii && name == 's':
		return `[:space:]`
	case ascii && name == 'S':
		return `[:^space:]`
	case ascii:
		return `\` + string(name)
	case name == 'd':
		return `\p{Nd}`
	case name == 'D':
		return `\P{Nd}`
	case name == 's':
		return space
	case name == 'S':
		return spell(ranges("[^" + space + "]"))
	case name == 'w':
		return `\pL\pN_`
	}
	return notWord()
}

var notWord = sync.OnceValue(func() string { return spell(ranges(`(?i)[^\pL\pN_]`)) })

func spell(ranges []rune) string {
	var text strings.Builder
	for pair := range slices.Chunk(ranges, 2) {
		text.WriteString(quote(pair[0]) + "-" + quote(pair[1]))
	}
	return text.String()
}
