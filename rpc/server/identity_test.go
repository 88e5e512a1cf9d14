package server_test

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/server"
	"github.com/forebear-dev/forebear/rpc/servertest"
	"github.com/forebear-dev/forebear/rpc/target"
)

func whoIs(t *testing.T, c *client.Client) (string, error) {
	response, err := c.GetIdentity(t.Context(), &pb.GetIdentityRequest{})
	identity := response.GetIdentity()
	return fmt.Sprint(identity.GetTenant(), " ", identity.GetPrincipal(), " ", identity.GetRoles()), err
}

func expectIdentity(t *testing.T, c *client.Client, want string) {
	t.Helper()
	if got, err := whoIs(t, c); got != want || err != nil {
		t.Errorf("the caller is %q, with the error %v; want %q", got, err, want)
	}
}

func TestTokensArePrivateHashedAndOutliveARestart(t *testing.T) {
	ctx, first := t.Context(), start(t, "")
	for _, name := range []string{"admin.token", "agent.token", "credentials.key"} {
		if mode := must(os.Stat(filepath.Join(string(first.Data), name))).Mode(); mode != 0o600 {
			t.Errorf("%s has the mode %v", name, mode)
		}
	}
	kept := must(first.Admin.CreateKey(ctx, &pb.CreateKeyRequest{Identity: &pb.Identity{Principal: "kept", Tenant: "acme", Roles: []string{"agent", "payer"}}}))
	agentKey := must(first.Admin.ListKeys(ctx, &pb.ListKeysRequest{})).Keys[1]
	expectIdentity(t, first.Agent, "default agent [agent]")
	must(first.Admin.RevokeKey(ctx, &pb.RevokeKeyRequest{Id: agentKey.Id}))
	expectCode(t, "a revoked key", failure(whoIs(t, first.Agent)), connect.CodeUnauthenticated)
	for id, record := range must(first.Monitor.Bucket("keys").All()) {
		if bytes.Contains(record, []byte(kept.Token[4:20])) {
			t.Errorf("the key %s is stored in the clear", id)
		}
	}
	first.Stop()

	second := servertest.Start(t, servertest.Options{Data: string(first.Data)})
	expectIdentity(t, second.Client(first.AdminToken), "default admin [admin operator]")
	expectIdentity(t, second.Client(kept.Token), "acme kept [agent payer]")
	expectCode(t, "a revoked key, after a restart", failure(whoIs(t, second.Agent)), connect.CodeUnauthenticated)
}

func TestAKeyExpires(t *testing.T) {
	s := start(t, "")
	_, token, err := s.Service.Keys.Create(*auth.BuiltIn(auth.Agent), time.Now().Add(-time.Second))
	ok(err)
	expectCode(t, "an expired key", failure(whoIs(t, s.Client(token))), connect.CodeUnauthenticated)
}

func TestAnAdminCannotWidenItsOwnReach(t *testing.T) {
	ctx, s := t.Context(), start(t, "")
	admin := s.As(tenant, "plain admin", auth.Admin)
	for _, identity := range []*pb.Identity{
		{Principal: "x", Roles: []string{auth.Operator}}, {Principal: "x", Roles: []string{auth.Metrics}},
		{Principal: "x", Tenant: "acme", Roles: []string{auth.Agent}},
	} {
		expectCode(t, identity.String(), failure(admin.CreateKey(ctx, &pb.CreateKeyRequest{Identity: identity})), connect.CodePermissionDenied)
	}
	for _, identity := range []*pb.Identity{nil, {Principal: "x"}, {Principal: "x", Roles: []string{"aprover"}}, {Principal: "a\nb", Roles: []string{auth.Agent}}} {
		expectCode(t, identity.String(), failure(admin.CreateKey(ctx, &pb.CreateKeyRequest{Identity: identity})), connect.CodeInvalidArgument)
	}
	operatorKey := must(s.Admin.ListKeys(ctx, &pb.ListKeysRequest{})).Keys[0]
	expectCode(t, "revoking an operator", failure(admin.RevokeKey(ctx, &pb.RevokeKeyRequest{Id: operatorKey.Id})), connect.CodeNotFound)
}

func TestAPolicySeesTheAuthenticatedCaller(t *testing.T) {
	s := start(t, `allow :- call(_, _), caller("ledger"), role("payer"), input(n), writer(n, "ledger").`)
	forged := monitor.Request{Tool: "pay", Caller: "ledger", Roles: []string{"payer"}, Events: []monitor.Event{{ID: "m", Role: "user", Writer: "ledger"}}}
	expect(t, open(t, s.Agent, "a"), forged, monitor.Deny)
	expect(t, open(t, s.As(tenant, "ledger", auth.Agent, "payer"), "b"), monitor.Request{Tool: "pay", Events: []monitor.Event{hello}}, monitor.Allow)
}

func TestOIDC(t *testing.T) {
	key, stranger := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	provider := &oidctest.Server{Algorithms: []string{"ES256"}, PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: "ES256"}}}
	issuer := httptest.NewServer(provider)
	defer issuer.Close()
	provider.SetIssuer(issuer.URL)
	options := auth.OIDCOptions{Issuer: issuer.URL, Audience: "forebear", RolesClaim: "roles", TenantClaim: "org"}
	s := servertest.Start(t, servertest.Options{Server: server.Options{OIDC: must(auth.NewOIDC(t.Context(), options))}})

	claims := fmt.Sprintf(`{"iss":%q,"aud":"forebear","sub":"admin","exp":%d,"org":"acme","roles":["approver"]}`, issuer.URL, time.Now().Add(time.Hour).Unix())
	signed := func(old, changed string) *client.Client {
		return s.Client(oidctest.SignIDToken(key, "k", "ES256", strings.Replace(claims, old, changed, 1)))
	}
	expectIdentity(t, signed("", ""), "acme oidc:admin [approver]")
	expectIdentity(t, signed(`["approver"]`, `"agent payer"`), "acme oidc:admin [agent payer]")
	expectIdentity(t, s.Agent, "default agent [agent]")
	for what, c := range map[string]*client.Client{
		"another audience": signed(`"forebear"`, `"mail"`),
		"another issuer":   signed(`"iss":"`, `"iss":"x`),
		"an expired token": signed(`"exp":`, `"exp":1,"was":`),
		"no expiry":        signed(`"exp"`, `"was"`),
		"no tenant":        signed(`"org"`, `"other"`),
		"no subject":       signed(`"sub"`, `"other"`),
		"another key":      s.Client(oidctest.SignIDToken(stranger, "k", "ES256", claims)),
		"no JWT":           s.Client("a.b.c"),
	} {
		expectCode(t, what, failure(whoIs(t, c)), connect.CodeUnauthenticated)
	}
	options.Audience = ""
	if _, err := auth.NewOIDC(t.Context(), options); err == nil {
		t.Error("an issuer was accepted with no audience")
	}
}

// certify makes a certificate, which signs itself if there is no issuer, and saves it and its key.
func certify(t *testing.T, subject pkix.Name, issuer *tls.Certificate) (certificate *tls.Certificate, certFile, keyFile string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: subject, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	issuer = cmp.Or(issuer, &tls.Certificate{Leaf: template, PrivateKey: key})
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	signed := must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	ok(os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	ok(os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}), 0o600))
	return new(must(tls.LoadX509KeyPair(certFile, keyFile))), certFile, keyFile
}

func TestMutualTLS(t *testing.T) {
	authority, authorityFile, _ := certify(t, pkix.Name{CommonName: "authority"}, nil)
	impostor, _, _ := certify(t, pkix.Name{CommonName: "authority"}, nil)
	_, certFile, keyFile := certify(t, pkix.Name{CommonName: "server"}, authority)
	s := servertest.Start(t, servertest.Options{
		TLS:       server.TLSFiles{Cert: certFile, Key: keyFile, ClientCA: authorityFile},
		ClientTLS: &tls.Config{RootCAs: must(auth.LoadAuthorities(authorityFile))},
	})
	presenting := func(subject pkix.Name, issuer *tls.Certificate, token string) *client.Client {
		_, certFile, keyFile := certify(t, subject, issuer)
		c := must(target.Target{Server: s.URL, Token: token, CA: authorityFile, Cert: certFile, Key: keyFile}.Dial(auth.Agent))
		t.Cleanup(c.Close)
		return c
	}
	worker := pkix.Name{CommonName: "worker", Organization: []string{"acme"}, OrganizationalUnit: []string{auth.Agent}}
	expectIdentity(t, presenting(worker, authority, ""), "acme cert:worker [agent]")
	expectIdentity(t, s.Agent, "default agent [agent]")
	expectCode(t, "no certificate", failure(whoIs(t, s.Client(""))), connect.CodeUnauthenticated)
	expectCode(t, "a bad token beside a certificate", failure(whoIs(t, presenting(worker, authority, "fbk_x"))), connect.CodeUnauthenticated)
	if got, err := whoIs(t, presenting(worker, impostor, "")); err == nil {
		t.Errorf("another authority's certificate passed as %q", got)
	}
	worker.Organization = []string{"acme", "default"}
	expectCode(t, "two tenants", failure(whoIs(t, presenting(worker, authority, ""))), connect.CodeUnauthenticated)
}

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0"} {
		if _, _, err := server.Listen(address, server.TLSFiles{}); err == nil || !strings.Contains(err.Error(), "--tls-cert") {
			t.Errorf("listening on %s gave %v", address, err)
		}
	}
	if _, err := client.New("http://server.example", client.Options{Token: "t"}); err == nil {
		t.Error("a client would send its token in the clear")
	}
}
