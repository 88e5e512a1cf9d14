package stdlib

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

const storedVersion = 1

type stored struct {
	Version int          `json:"version"`
	Files   []storedFile `json:"files"` // The main one first.
}

type storedFile struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// checkEncoding refuses what the stored form could not give back byte for byte.
func checkEncoding(name, text string) error {
	if !utf8.ValidString(name) || !utf8.ValidString(text) {
		return errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return nil
}

// hash is part of the stored format: decisions name their policy by it.
func hash(sources []*syntax.Source) string {
	digest := sha256.New()
	for _, source := range sources {
		fmt.Fprintf(digest, "%d:%s%d:%s", len(source.Name), source.Name, len(source.Text), source.Text)
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// Encode is the form in which to store the policy. It has the text of the std modules, so that an old
// decision is derived again under the rules of its time.
func (p *Policy) Encode() []byte {
	form := stored{Version: storedVersion}
	for _, source := range p.sources {
		form.Files = append(form.Files, storedFile{source.Name, source.Text})
	}
	data, _ := json.Marshal(form) // Only invalid UTF-8 could fail, and checkEncoding refused that.
	return data
}

// Decode reads what Encode wrote. It takes the std modules from the data, so it is not for uploads.
func Decode(data []byte) (*Policy, error) {
	var form stored
	if err := json.Unmarshal(data, &form); err != nil {
		return nil, fmt.Errorf("a stored policy is damaged: %w", err)
	}
	if form.Version != storedVersion {
		return nil, fmt.Errorf("a stored policy has format version %d, and this release reads version %d", form.Version, storedVersion)
	}
	if len(form.Files) == 0 {
		return nil, errors.New("a stored policy is damaged: it has no files")
	}
	texts := make(map[string]string, len(form.Files))
	for _, file := range form.Files {
		texts[file.Name] = file.Text
	}
	return new(Policy).assemble(form.Files[0].Name, among(texts))
}
