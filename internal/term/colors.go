package term

import (
	"os"

	"golang.org/x/term"
)

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Width is the number of columns of a terminal, and 0 for any other stream.
func Width(stream any) int {
	file, ok := stream.(*os.File)
	if !ok {
		return 0
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return max(width, 0)
}

// Colors paints text if it is true. It does not make the text safe: use Line or Text first.
type Colors bool

// ColorsFor paints only for a terminal, and never under NO_COLOR.
func ColorsFor(stream any) Colors {
	return Colors(IsTerminal(stream) && os.Getenv("NO_COLOR") == "" && !dumb())
}

func (c Colors) Bold(text string) string   { return c.paint("1", text) }
func (c Colors) Dim(text string) string    { return c.paint("2", text) }
func (c Colors) Red(text string) string    { return c.paint("31", text) }
func (c Colors) Green(text string) string  { return c.paint("32", text) }
func (c Colors) Yellow(text string) string { return c.paint("33", text) }
func (c Colors) Cyan(text string) string   { return c.paint("36", text) }

// Verdict paints text in the colour of "allow", "ask" or "deny".
func (c Colors) Verdict(verdict, text string) string {
	switch verdict {
	case "allow":
		return c.Green(text)
	case "ask":
		return c.paint("1;33", text)
	default:
		return c.paint("1;31", text)
	}
}

func (c Colors) paint(code, text string) string {
	if !c || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func dumb() bool { return os.Getenv("TERM") == "dumb" }
