package egress

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/forebear-dev/forebear/monitor"
)

// A Credential is a header that the server adds to requests for certain origins.
type Credential struct {
	Name    string   `json:"name"`
	Origins []string `json:"origins"` // Each as scheme://host:port.
	Header  string   `json:"header"`
	Prefix  string   `json:"prefix"` // What precedes the secret in the header.

	secret string
}

const (
	credentialVersion = 1
	// A shorter secret would match ordinary text in replies, and have it redacted.
	minSecretBytes = 8
	maxSecretBytes = 16 << 10
)

type storedCredential struct {
	Version    int        `json:"version"`
	Credential Credential `json:"credential"`
	Sealed     []byte     `json:"sealed"`
}

// Credentials are the credentials of every tenant. Secrets are sealed under a key that is kept outside
// the store, so that a backup gives none away.
type Credentials struct {
	monitor *monitor.Monitor
	seal    cipher.AEAD
}

// NewCredentials keeps credentials in a store, under an AES-256 key.
func NewCredentials(m *monitor.Monitor, key [32]byte) (*Credentials, error) {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	seal, err := cipher.NewGCMWithRandomNonce(block)
	return &Credentials{m, seal}, err
}

func (c *Credentials) bucket(tenant string) monitor.Bucket {
	return c.monitor.Tenant(tenant).Bucket("credentials")
}

// binding is sealed with the secret, so that editing the store cannot point a secret at another host.
func (c Credential) binding(tenant string) []byte {
	var text []byte
	for _, part := range append([]string{tenant, c.Name, c.Header, c.Prefix}, c.Origins...) {
		text = fmt.Appendf(text, "%d:%s", len(part), part)
	}
	return text
}

// Put stores or replaces a credential. An origin with no scheme is taken to be HTTPS.
func (c *Credentials) Put(tenant string, credential Credential, secret string) error {
	credential.Header = cmp.Or(credential.Header, "Authorization")
	if err := credential.normalize(secret); err != nil {
		return fmt.Errorf("%w: %w", monitor.ErrInvalid, err)
	}
	sealed := c.seal.Seal(nil, nil, []byte(secret), credential.binding(tenant))
	record, err := json.Marshal(storedCredential{credentialVersion, credential, sealed})
	if err != nil {
		return err
	}
	return c.bucket(tenant).Put(credential.Name, record)
}

func (c *Credential) normalize(secret string) error {
	switch {
	case c.Name == "" || len(c.Origins) == 0:
		return errors.New("a credential needs a name and at least one host")
	case !httpguts.ValidHeaderFieldName(c.Header) || isTransportHeader(c.Header):
		return fmt.Errorf("%q cannot be a credential's header", c.Header)
	case len(secret) < minSecretBytes || len(secret) > maxSecretBytes:
		return fmt.Errorf("a secret must have %d to %d bytes", minSecretBytes, maxSecretBytes)
	case !httpguts.ValidHeaderFieldValue(c.Prefix+secret) || strings.TrimSpace(secret) != secret:
		return errors.New("a secret cannot have control characters, or spaces at its ends")
	}
	c.Origins = slices.Clone(c.Origins)
	for i, host := range c.Origins {
		if !strings.Contains(host, "://") {
			host = "https://" + host
		}
		parsed, err := parseURL(host)
		if err != nil || strings.Trim(parsed.Path, "/") != "" || parsed.RawQuery != "" || strings.Contains(parsed.Host, "*") {
			return fmt.Errorf("%q is not one host, such as api.example.com or http://localhost:8080", c.Origins[i])
		}
		c.Origins[i] = origin(parsed)
	}
	return nil
}

func origin(u *url.URL) string {
	port := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	return u.Scheme + "://" + net.JoinHostPort(strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), cmp.Or(u.Port(), port))
}

// Find unseals the credentials that a policy named.
func (c *Credentials) Find(tenant string, names []string) ([]Credential, error) {
	var found []Credential
	for _, name := range names {
		record, err := c.bucket(tenant).Get(name)
		if errors.Is(err, monitor.ErrNotFound) {
			return nil, fmt.Errorf("%w: the policy names the credential %q, which is not stored", ErrRefused, name)
		}
		if err != nil {
			return nil, err
		}
		stored, err := decodeCredential(record)
		if err != nil {
			return nil, err
		}
		secret, err := c.seal.Open(nil, nil, stored.Sealed, stored.Credential.binding(tenant))
		if err != nil {
			return nil, fmt.Errorf("%w: the credential %q was sealed under another credentials.key; store it again", ErrRefused, name)
		}
		stored.Credential.secret = string(secret)
		found = append(found, stored.Credential)
	}
	return found, nil
}

// List lists a tenant's credentials by name, without their secrets.
func (c *Credentials) List(tenant string) ([]Credential, error) {
	records, err := c.bucket(tenant).All()
	if err != nil {
		return nil, err
	}
	var list []Credential
	for _, name := range slices.Sorted(maps.Keys(records)) {
		stored, err := decodeCredential(records[name])
		if err != nil {
			return nil, err
		}
		list = append(list, stored.Credential)
	}
	return list, nil
}

// Delete removes a credential, or fails with monitor.ErrNotFound.
func (c *Credentials) Delete(tenant, name string) error {
	if _, err := c.bucket(tenant).Get(name); err != nil {
		return fmt.Errorf("the credential %q: %w", name, err)
	}
	return c.bucket(tenant).Delete(name)
}

func decodeCredential(record []byte) (stored storedCredential, err error) {
	if err := json.Unmarshal(record, &stored); err != nil || stored.Version != credentialVersion {
		return stored, errors.New("a credential is damaged, or was stored by a later release")
	}
	return stored, nil
}
