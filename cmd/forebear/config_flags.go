package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib"
)

// configFlags binds config to the policy that a command loads.
type configFlags struct {
	Config []string `sep:"none" placeholder:"KEY=VALUE" help:"A row of the policy's config relation. The value is JSON, or else text."`
}

func (f configFlags) config() (map[string]value.Value, error) {
	config := map[string]value.Value{}
	for _, setting := range f.Config {
		key, text, found := strings.Cut(setting, "=")
		if _, repeated := config[key]; !found || repeated {
			return nil, fmt.Errorf("--config %s: write each key once, as KEY=VALUE", key)
		}
		parsed, err := value.ParseString(text)
		// Text that opens like a list or an object is a slip, and as a string it would match nothing.
		if errors.Is(err, value.ErrSyntax) && !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") {
			parsed, err = value.String(text), nil
		}
		if err != nil {
			return nil, fmt.Errorf("--config %s: %w", key, err)
		}
		config[key] = parsed
	}
	return config, nil
}

func (f configFlags) load(path string) (*monitor.Policy, error) {
	config, err := f.config()
	if err != nil {
		return nil, err
	}
	source, err := stdlib.Load(path)
	if err != nil {
		return nil, err
	}
	return monitor.Compile(source, stdlib.Options{Config: config})
}
