package auth

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/forebear-dev/forebear/monitor"
)

// An Authenticator finds the identity behind a request.
type Authenticator struct {
	Keys *Keys
	OIDC *OIDC // Nil accepts no JWT.
}

// Authenticate reads a bearer token or, if there is none, a client certificate that TLS has verified. A
// bad token is an error even beside a good certificate. No error repeats the token.
func (a Authenticator) Authenticate(r *http.Request) (*Identity, error) {
	header := r.Header["Authorization"]
	if len(header) == 0 {
		if key := r.Header.Get("X-Api-Key"); key != "" { // Where SASY's clients put it.
			return a.Keys.authenticate(key)
		}
		if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
			return fromCertificate(r.TLS.VerifiedChains[0][0])
		}
		return nil, errors.New(`send a token, as "Authorization: Bearer TOKEN"`)
	}
	scheme, token, _ := strings.Cut(header[0], " ")
	if len(header) > 1 || !strings.EqualFold(scheme, "Bearer") {
		return nil, errors.New(`send one Authorization header, of the form "Bearer TOKEN"`)
	}
	if token = strings.TrimSpace(token); a.OIDC != nil && !strings.HasPrefix(token, tokenPrefix) {
		return a.OIDC.authenticate(r.Context(), token)
	}
	return a.Keys.authenticate(token)
}

// fromCertificate takes the principal from the common name or else the first URI, the tenant from the
// organization, and the roles from the organizational units.
func fromCertificate(certificate *x509.Certificate) (*Identity, error) {
	subject := certificate.Subject
	name := subject.CommonName
	if name == "" && len(certificate.URIs) > 0 {
		name = certificate.URIs[0].String()
	}
	switch {
	case name == "":
		return nil, errors.New("the client certificate has no common name or URI")
	case len(subject.Organization) > 1:
		return nil, errors.New("the client certificate names more than one organization")
	case time.Now().After(certificate.NotAfter): // A connection can outlive the handshake that checked this.
		return nil, errors.New("the client certificate has expired")
	}
	tenant := cmp.Or(cmp.Or(subject.Organization...), monitor.DefaultTenant)
	return validated(Identity{Principal: "cert:" + name, Tenant: tenant, Roles: subject.OrganizationalUnit})
}

func validated(identity Identity) (*Identity, error) {
	if err := identity.validate(); err != nil {
		return nil, err
	}
	return &identity, nil
}

// LoadAuthorities reads a PEM file of CA certificates.
func LoadAuthorities(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
