// Package auth says who a caller is and what it may do. An identity comes only from a key, an OIDC token
// or a client certificate, never from the body of a request.
package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/forebear-dev/forebear/monitor"
)

// The roles that have a meaning to the server. Any other is only a fact for policies.
const (
	Agent    = "agent"    // Records and checks, in the sessions that it opened or was added to.
	Approver = "approver" // Reads its tenant's sessions and settles their approvals.
	Auditor  = "auditor"  // Reads its tenant's sessions.
	Admin    = "admin"    // Does anything within its tenant.
	Operator = "operator" // Does what affects every tenant. It counts only in the default tenant.
	Metrics  = "metrics"  // Reads /metrics. It counts only in the default tenant.
)

// A Permission is the set of roles of which a caller needs one. The empty Permission admits nobody.
type Permission []string

// The permissions that procedures ask for.
var (
	Act     = Permission{Agent, Admin}
	Read    = Permission{Agent, Approver, Auditor, Admin}
	Oversee = Permission{Approver, Auditor, Admin} // Reaches every session of the tenant, to read.
	Approve = Permission{Approver, Admin}
	Manage  = Permission{Admin}
	Operate = Permission{Operator}
	Scrape  = Permission{Metrics, Operator}
	AnyRole = Permission{Agent, Approver, Auditor, Admin, Operator, Metrics}
)

// ErrDenied is an authenticated caller asking for more than it may.
var ErrDenied = errors.New("permission denied")

// An Identity is an authenticated caller. It must not be changed once it is in use.
type Identity struct {
	Principal string   `json:"principal"`
	Tenant    string   `json:"tenant"`
	Roles     []string `json:"roles"`
}

// ServerWide reports whether a role reaches past its tenant.
func ServerWide(role string) bool { return role == Operator || role == Metrics }

// Can reports whether the identity has a permission. A nil identity has none.
func (i *Identity) Can(permission Permission) bool {
	return i != nil && slices.ContainsFunc(i.Roles, func(role string) bool {
		// An identity provider may let each tenant assign its own roles, so only one tenant's are trusted with these.
		return slices.Contains(permission, role) && (i.Tenant == monitor.DefaultTenant || !ServerWide(role))
	})
}

// Require is Can, as an error that names what is missing.
func (i *Identity) Require(permission Permission) error {
	if i.Can(permission) {
		return nil
	}
	return fmt.Errorf("%w: this needs the role %s", ErrDenied, strings.Join(permission, " or "))
}

// The limits on an identity.
const (
	maxNameBytes = 256
	maxRoles     = 256
)

func (i *Identity) validate() error {
	if len(i.Roles) > maxRoles {
		return fmt.Errorf("an identity may have at most %d roles", maxRoles)
	}
	for _, name := range append([]string{i.Principal, i.Tenant}, i.Roles...) {
		if err := ValidateName(name); err != nil {
			return err
		}
	}
	return nil
}

// ValidateName refuses what cannot be a principal, tenant or role.
func ValidateName(name string) error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a principal, tenant or role must be 1 to %d bytes of printable text", maxNameBytes)
	}
	return nil
}

type contextKey struct{}

// NewContext marks a context as belonging to a caller.
func NewContext(ctx context.Context, caller *Identity) context.Context {
	return context.WithValue(ctx, contextKey{}, caller)
}

// Caller is the identity that a context belongs to, or nil.
func Caller(ctx context.Context) *Identity {
	caller, _ := ctx.Value(contextKey{}).(*Identity)
	return caller
}

// BuiltIn is the identity of a data folder's own token for a role, which is Admin or Agent.
func BuiltIn(role string) *Identity {
	identity := &Identity{Principal: role, Tenant: monitor.DefaultTenant, Roles: []string{role}}
	if role == Admin {
		identity.Roles = append(identity.Roles, Operator)
	}
	return identity
}
