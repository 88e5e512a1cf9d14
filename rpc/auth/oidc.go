package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
)

// OIDCOptions say whose JWTs to accept, and how to read them.
type OIDCOptions struct {
	Issuer, Audience string
	// RolesClaim holds an array of roles, or a string of them with spaces between.
	RolesClaim string
	// TenantClaim, if set, must be in every token. Otherwise all callers are in the default tenant.
	TenantClaim string
}

// OIDC authenticates the JWTs of one issuer. The principal is "oidc:" and the subject, so that no subject
// can pass for the owner of a key.
type OIDC struct {
	options  OIDCOptions
	verifier *oidc.IDTokenVerifier
	// verified spares each request a signature check, which costs more than the rest of it.
	verified *lru.Cache[digest, verifiedToken]
}

type verifiedToken struct {
	identity *Identity
	until    time.Time
}

const (
	verifiedTokens = 4096
	verifiedFor    = time.Minute
	issuerTimeout  = 10 * time.Second
)

// NewOIDC reads the issuer's discovery document.
func NewOIDC(ctx context.Context, options OIDCOptions) (*OIDC, error) {
	if options.Audience == "" {
		return nil, errors.New("an OIDC issuer needs an audience, or its tokens for any other service would work here")
	}
	if err := client.RequireSecure(options.Issuer); err != nil {
		return nil, fmt.Errorf("the OIDC issuer: %w", err)
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, &http.Client{Timeout: issuerTimeout}), options.Issuer)
	if err != nil {
		return nil, fmt.Errorf("cannot discover the OIDC issuer: %w", err)
	}
	verified, err := lru.New[digest, verifiedToken](verifiedTokens)
	return &OIDC{options, provider.Verifier(&oidc.Config{ClientID: options.Audience}), verified}, err
}

func (o *OIDC) authenticate(ctx context.Context, token string) (*Identity, error) {
	key := sha256.Sum256([]byte(token))
	if known, found := o.verified.Peek(key); found && time.Now().Before(known.until) {
		return known.identity, nil
	}
	jwt, err := o.verifier.Verify(ctx, token)
	if err != nil {
		return nil, fmt.Errorf("the token is not a valid JWT: %w", err)
	}
	identity, err := o.identify(jwt)
	if err != nil {
		return nil, err
	}
	o.verified.Add(key, verifiedToken{identity, time.Now().Add(min(verifiedFor, time.Until(jwt.Expiry)))})
	return identity, nil
}

func (o *OIDC) identify(jwt *oidc.IDToken) (*Identity, error) {
	var claims map[string]any
	if err := jwt.Claims(&claims); err != nil || jwt.Subject == "" {
		return nil, errors.New("the JWT has no subject")
	}
	identity := Identity{Principal: "oidc:" + jwt.Subject, Tenant: monitor.DefaultTenant}
	if name := o.options.TenantClaim; name != "" {
		if identity.Tenant, _ = claims[name].(string); identity.Tenant == "" {
			return nil, fmt.Errorf("the JWT has no text in its %q claim", name)
		}
	}
	switch roles := claims[o.options.RolesClaim].(type) {
	case string:
		identity.Roles = strings.Fields(roles)
	case []any:
		for _, role := range roles {
			name, _ := role.(string) // Anything else stays empty, which is refused below.
			identity.Roles = append(identity.Roles, name)
		}
	}
	return validated(identity)
}
