// Package egress sends HTTP requests on behalf of agents. What it sends is exactly what was checked, plus
// the credentials that the policy named, and it reaches only public addresses unless told otherwise.
package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/forebear-dev/forebear/monitor"
)

// The kinds of error, for errors.Is.
var (
	// ErrRefused is an allowed request that the server will not send, or a reply that it will not pass on.
	ErrRefused = errors.New("egress refused")
	// ErrUnreachable is a failure of the target or of the network.
	ErrUnreachable = errors.New("the target did not answer")
)

// Options are the settings of a Sender. The zero value reaches public addresses only.
type Options struct {
	Allow []netip.Prefix // Private or loopback addresses that may be reached too.

	// Nil means the system's resolver, network and roots.
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	TLS     *tls.Config
}

// A Sender is safe for concurrent use.
type Sender struct{ transport *http.Transport }

const (
	maxRedirects = 10
	// A model can think for minutes before its API answers.
	replyTimeout = 10 * time.Minute
)

// NewSender makes a sender. It uses no proxy, which would resolve names out of the guard's sight.
func NewSender(options Options) *Sender {
	if options.Resolve == nil {
		options.Resolve = net.DefaultResolver.LookupNetIP
	}
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	return &Sender{&http.Transport{
		DialContext: options.dial, TLSClientConfig: options.TLS, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: dialTimeout, ResponseHeaderTimeout: replyTimeout, IdleConnTimeout: time.Minute,
		MaxIdleConns: 256, MaxIdleConnsPerHost: 32, MaxResponseHeaderBytes: 1 << 20,
	}}
}

// Close drops the sender's idle connections.
func (s *Sender) Close() { s.transport.CloseIdleConnections() }

// A Reply is a target's answer, with every secret that was sent taken out. Close its Body.
type Reply struct {
	URL    string
	Status int
	Header http.Header
	Body   io.ReadCloser
}

// A Check decides one request, and gives the credentials for it.
type Check func(request monitor.HTTP) (credentials []Credential, allowed bool, err error)

// Send has a request checked and sends it, and so for each redirect if it follows them. The reply is nil
// if a check did not allow.
func (s *Sender) Send(ctx context.Context, request monitor.HTTP, followRedirects bool, check Check) (*Reply, error) {
	var sent redactor
	for range maxRedirects + 1 {
		outgoing, err := prepare(ctx, &request)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", monitor.ErrInvalid, err)
		}
		credentials, allowed, err := check(request)
		if err != nil || !allowed {
			return nil, err
		}
		for _, credential := range credentials {
			if slices.Contains(credential.Origins, origin(outgoing.URL)) {
				outgoing.Header.Set(credential.Header, credential.Prefix+credential.secret)
				sent.add(credential.secret)
			}
		}
		response, err := s.transport.RoundTrip(outgoing) //nolint:bodyclose // The reply takes it over.
		if err != nil {
			return nil, sent.failure(err)
		}
		if !followRedirects || !isRedirect(response) {
			return sent.reply(request.URL, response)
		}
		response.Body.Close()
		// The location goes into the decision log, where no secret may.
		location := sent.text(response.Header.Get("Location"))
		if request, err = redirected(request, outgoing.URL, response.StatusCode, location); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%w: there were more than %d redirects", ErrRefused, maxRedirects)
}

// prepare rewrites a request into the form that will be sent, so that the policy judges that form.
func prepare(ctx context.Context, request *monitor.HTTP) (*http.Request, error) {
	target, err := parseURL(request.URL)
	if err != nil {
		return nil, err
	}
	request.URL, request.Method = target.String(), strings.ToUpper(request.Method)
	if !httpguts.ValidHeaderFieldName(request.Method) || request.Method == http.MethodConnect || request.Method == http.MethodTrace {
		return nil, errors.New("the method is missing, malformed, CONNECT or TRACE")
	}
	outgoing, err := http.NewRequestWithContext(ctx, request.Method, request.URL, strings.NewReader(request.Body))
	if err != nil {
		return nil, err
	}
	headers := map[string]string{}
	for name, value := range request.Headers {
		name = strings.ToLower(name)
		if _, repeated := headers[name]; repeated || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("a header is malformed or repeated")
		}
		if !isTransportHeader(name) {
			headers[name] = strings.TrimSpace(value)
			outgoing.Header.Set(name, headers[name])
		}
	}
	request.Headers = headers
	return outgoing, nil
}

// parseURL refuses the URLs whose host two parsers might read differently.
func parseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || !utf8.ValidString(parsed.RawQuery) || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, errors.New("the URL is not a whole http or https URL")
	case parsed.User != nil:
		return nil, errors.New("the URL has a user part; send an Authorization header")
	case strings.ContainsFunc(parsed.Host, func(r rune) bool { return r > unicode.MaxASCII || r == '%' }):
		return nil, errors.New("the URL's host must be ASCII, with no zone; write an international name in Punycode")
	}
	parsed.Fragment, parsed.RawFragment = "", ""
	parsed.RawQuery = strings.ReplaceAll(parsed.RawQuery, " ", "%20") // A space would end the target in the request line.
	return parsed, nil
}

// isTransportHeader reports whether a header belongs to one connection, and so is the sender's to set.
// Host would name a site that was not checked, and Accept-Encoding would hide a reply from redaction.
func isTransportHeader(name string) bool {
	return slices.Contains([]string{
		"accept-encoding", "connection", "content-length", "expect", "host", "keep-alive", "proxy-authorization",
		"proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
	}, strings.ToLower(name))
}

func isRedirect(response *http.Response) bool {
	return response.Header.Get("Location") != "" && slices.Contains([]int{
		http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
	}, response.StatusCode)
}

// redirected is the request that a redirect asks for, as a browser would make it.
func redirected(request monitor.HTTP, from *url.URL, status int, location string) (monitor.HTTP, error) {
	to, err := from.Parse(location)
	if err == nil {
		to, err = parseURL(to.String())
	}
	if err != nil {
		return request, fmt.Errorf("%w: a redirect leads to a URL that cannot be sent", ErrRefused)
	}
	request.URL, request.Headers = to.String(), maps.Clone(request.Headers)
	if status == http.StatusSeeOther && request.Method != http.MethodHead || status < http.StatusSeeOther && request.Method == http.MethodPost {
		request.Method, request.Body = http.MethodGet, ""
		maps.DeleteFunc(request.Headers, func(name, _ string) bool { return strings.HasPrefix(name, "content-") })
	}
	if origin(to) != origin(from) {
		delete(request.Headers, "authorization")
		delete(request.Headers, "cookie")
	}
	return request, nil
}
