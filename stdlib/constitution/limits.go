package constitution

import (
	"errors"
	"fmt"
	"strings"

	"github.com/forebear-dev/forebear/stdlib/pattern"
)

// The limits on one constitution.
const (
	maxRules        = 10_000
	maxPatterns     = 2_000
	maxKeywordBytes = 1_000
	maxTextBytes    = 256 << 10 // Of all keywords and patterns.
	maxValues       = 300_000   // Counting each use of an alias.
	maxKeys         = 500       // In one mapping. The YAML library looks for a repeated key in quadratic time.
)

// A budget checks keywords and patterns one at a time, and their total size.
type budget struct{ bytes, patterns int }

func (b *budget) spend(text string) error {
	if b.bytes += len(text); b.bytes > maxTextBytes {
		return fmt.Errorf("a constitution may have at most %d KiB of keywords and patterns", maxTextBytes>>10)
	}
	return nil
}

func (b *budget) keyword(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("a blank keyword would match every call")
	}
	if len(text) > maxKeywordBytes {
		return fmt.Errorf("a keyword may have at most %d bytes", maxKeywordBytes)
	}
	return b.spend(text)
}

func (b *budget) pattern(text string) (*pattern.Pattern, error) {
	if b.patterns++; b.patterns > maxPatterns {
		return nil, fmt.Errorf("a constitution may have at most %d patterns", maxPatterns)
	}
	if err := b.spend(text); err != nil {
		return nil, err
	}
	compiled, err := pattern.CompilePython(text)
	if err != nil {
		return nil, fmt.Errorf("the pattern is not valid: %w", err)
	}
	return compiled, nil
}
