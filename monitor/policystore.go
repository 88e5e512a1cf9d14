package monitor

import (
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/wire"
	"github.com/forebear-dev/forebear/stdlib"
)

// A policyStore keeps every policy that has been in force, and the compiled form of the last few used.
type policyStore struct {
	db        *kv.DB
	functions []schema.Function
	compiled  *lru.Cache[string, *Policy]
	scratch   *lru.Cache[policyText, *Policy]
	goals     *lru.Cache[policyText, preparedGoal]
}

type policyText struct {
	policy *Policy
	text   string
}

func newPolicyStore(db *kv.DB, functions []schema.Function) *policyStore {
	// Only a size that is not positive is an error.
	compiled, _ := lru.New[string, *Policy](32)
	scratch, _ := lru.New[policyText, *Policy](4)
	goals, _ := lru.New[policyText, preparedGoal](8)
	return &policyStore{db: db, functions: functions, compiled: compiled, scratch: scratch, goals: goals}
}

// StoredPolicy is a policy that has been in force, by its hash, whichever tenant it came from.
func (m *Monitor) StoredPolicy(hash string) (*Policy, error) {
	if hash == "" {
		return nil, refuse(ErrNotFound, "a policy's hash cannot be empty")
	}
	return m.policies.load(hash)
}

// save accepts nil. It refuses a policy that load could not compile again as it is.
func (s *policyStore) save(p *Policy) error {
	if p == nil {
		return nil
	}
	if len(p.options.Extra) > 0 {
		return refuse(ErrInvalid, "a policy with extra files cannot be stored, so it cannot be put in force")
	}
	for _, function := range p.options.Functions {
		if !slices.ContainsFunc(s.functions, func(f schema.Function) bool { return f.Name == function.Name }) {
			return refuse(ErrInvalid, "the policy was compiled with the function %s, which Options.Functions lacks", function.Name)
		}
	}
	if s.compiled.Contains(p.hash) {
		return s.db.Err()
	}
	record := wire.AppendInt(wire.AppendString(nil, p.Source().Encode()), p.options.Budget)
	record = appendMap(record, p.options.Config, appendValue)
	if err := s.db.Write(func(b kv.Batch) { b.Set(key(policySpace, p.hash), record) }); err != nil {
		return err
	}
	s.compiled.Add(p.hash, p)
	return nil
}

// load gives nil for an empty hash.
func (s *policyStore) load(hash string) (*Policy, error) {
	if hash == "" {
		return nil, nil
	}
	if policy, found := s.compiled.Get(hash); found {
		return policy, nil
	}
	record, err := s.db.Get(key(policySpace, hash))
	if err != nil {
		return nil, err
	} else if record == nil {
		return nil, refuse(ErrNotFound, "no policy has the hash %.64q", hash)
	}
	r := wire.NewReader(record)
	files := r.Bytes()
	options := stdlib.Options{Budget: r.Int(), Config: readMap(r, readValue), Functions: s.functions}
	source, err := stdlib.Decode(files)
	if err != nil {
		return nil, err
	}
	if r.Err() != nil || policyHash(source, options) != hash {
		return nil, fmt.Errorf("%w: the policy %s does not match its hash", ErrCorrupt, hash)
	}
	policy, err := Compile(source, options)
	if err == nil {
		s.compiled.Add(hash, policy)
	}
	return policy, err
}
