package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/egress"
	"github.com/forebear-dev/forebear/rpc/folder"
	"github.com/forebear-dev/forebear/rpc/server"
	"github.com/forebear-dev/forebear/rpc/service"
	"github.com/forebear-dev/forebear/rpc/wire"
)

func init() { register("serve", "Serve checks over Connect, gRPC and gRPC-Web.", &serveCommand{}) }

type serveCommand struct {
	Policy string `placeholder:"FILE" help:"The policy of every session. It is reloaded when it changes."`
	Shadow string `placeholder:"FILE" help:"A policy to evaluate and log, but not enforce."`
	configFlags
	Data   string `placeholder:"DIR" help:"The data folder. The default is $FOREBEAR_DATA, or else ~/.forebear."`
	Listen string `placeholder:"HOST:PORT" help:"The default is 127.0.0.1:7411. Any address but loopback needs TLS."`

	Retain      period     `placeholder:"TIME" help:"Delete sessions that have been idle this long, such as 90d. The default is never."`
	ApprovalTTL period     `name:"approval-ttl" placeholder:"TIME" help:"How long an approval lasts. The default is 1h."`
	EgressAllow []network  `placeholder:"CIDR" help:"Private or loopback addresses that egress may reach."`
	LogLevel    slog.Level `placeholder:"LEVEL" help:"debug, info (the default), warn or error."`

	TLSCert         string `name:"tls-cert" group:"Identity" placeholder:"FILE" help:"The server's certificate."`
	TLSKey          string `name:"tls-key" group:"Identity" placeholder:"FILE" help:"Its private key."`
	TLSClientCA     string `name:"tls-client-ca" group:"Identity" placeholder:"FILE" help:"Accept client certificates that this CA signed."`
	OIDCIssuer      string `name:"oidc-issuer" group:"Identity" and:"oidc" placeholder:"URL" help:"Accept this issuer's JWTs."`
	OIDCAudience    string `name:"oidc-audience" group:"Identity" and:"oidc" placeholder:"NAME" help:"The audience that they must have."`
	OIDCRolesClaim  string `name:"oidc-roles-claim" group:"Identity" default:"roles" help:"The claim that lists the roles."`
	OIDCTenantClaim string `name:"oidc-tenant-claim" group:"Identity" placeholder:"NAME" help:"The claim that names the tenant."`

	CacheMiB    uint16 `name:"cache-mib" group:"Limits" placeholder:"512" help:"Memory for sessions and the disk's cache."`
	RequestMiB  uint16 `name:"request-mib" group:"Limits" placeholder:"32" help:"The size of one request."`
	Rate        uint32 `group:"Limits" placeholder:"100000" help:"Requests a second from one principal."`
	InFlight    uint32 `group:"Limits" placeholder:"4096" help:"Requests in progress from one principal."`
	CallTimeout period `group:"Limits" placeholder:"2m" help:"How long one call may run."`

	UntilStdinCloses bool `group:"As a child process" help:"Shut down when standard input ends."`
	Temporary        bool `group:"As a child process" help:"Start from an empty data folder, and remove it at exit."`
}

func (c *serveCommand) Run(ctx context.Context, console *console) (err error) {
	policies := map[service.Slot]*monitor.Policy{}
	for slot, path := range c.policyFiles() {
		if policies[slot], err = c.load(path); err != nil {
			return err
		}
	}
	if len(policies) == 0 && len(c.Config) > 0 {
		return errors.New("--config needs --policy or --shadow")
	}
	listener, url, err := server.Listen(cmp.Or(c.Listen, server.DefaultAddress), server.TLSFiles{Cert: c.TLSCert, Key: c.TLSKey, ClientCA: c.TLSClientCA})
	if err != nil {
		return err
	}
	defer listener.Close()
	options, flush, err := c.options(ctx, console)
	if err != nil {
		return err
	}
	defer flush()
	if options.Folder, err = c.folder(); err != nil {
		return err
	}
	if c.Temporary {
		defer os.RemoveAll(string(options.Folder))
	}
	m, err := monitor.Open(string(options.Folder), monitor.Options{
		Policy: policies[service.Enforced], Shadow: policies[service.Shadow],
		CacheBytes: int(c.CacheMiB) << 20, ApprovalTTL: time.Duration(c.ApprovalTTL), NoSync: c.Temporary,
	})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, m.Close()) }()
	s, err := server.New(m, options)
	if err != nil {
		return err
	}
	if err := s.IssueTokens(options.Folder); err != nil {
		return err
	}

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for slot, path := range c.policyFiles() {
		if err := s.Service.Pin(slot, policies[slot]); err != nil {
			return err
		}
		background.Go(func() { s.Follow(ctx, slot, policies[slot], func() (*monitor.Policy, error) { return c.load(path) }) })
	}
	if c.Retain > 0 {
		background.Go(func() { s.Retain(ctx, time.Duration(c.Retain)) })
	}
	if c.UntilStdinCloses {
		signal.Ignore(syscall.SIGPIPE) // The log's reader may go with the parent, before the folder is removed.
		go func() {
			_, _ = io.Copy(io.Discard, console.in) // A failed read ends it just as well.
			stop()
		}()
	}

	withdraw, err := options.Folder.Announce(url)
	if err != nil {
		return err
	}
	defer withdraw()
	policy := "none: only a session's own policy can allow a call"
	if m.Policy() != nil {
		policy = m.Policy().Source().Name() + " " + m.Policy().Hash()
	}
	options.Log.Info("serving", "url", url, "data", string(options.Folder), "policy", policy)
	fmt.Fprintln(console.out, url)
	return s.Serve(ctx, listener)
}

func (c *serveCommand) policyFiles() map[service.Slot]string {
	files := map[service.Slot]string{service.Enforced: c.Policy, service.Shadow: c.Shadow}
	maps.DeleteFunc(files, func(_ service.Slot, path string) bool { return path == "" })
	return files
}

func (c *serveCommand) options(ctx context.Context, console *console) (options server.Options, flush func(), err error) {
	logging := &slog.HandlerOptions{Level: c.LogLevel}
	if options.Log = slog.New(slog.NewJSONHandler(console.err, logging)); term.IsTerminal(console.err) {
		options.Log = slog.New(slog.NewTextHandler(console.err, logging))
	}
	options.Limits = server.Limits{
		RequestBytes: int(c.RequestMiB) << 20, Rate: int(c.Rate), InFlight: int(c.InFlight), Timeout: time.Duration(c.CallTimeout),
	}
	options.Egress = egress.Options{Allow: wire.Each(c.EgressAllow, func(n network) netip.Prefix { return netip.Prefix(n) })}
	if c.OIDCIssuer != "" {
		options.OIDC, err = auth.NewOIDC(ctx, auth.OIDCOptions{
			Issuer: c.OIDCIssuer, Audience: c.OIDCAudience, RolesClaim: c.OIDCRolesClaim, TenantClaim: c.OIDCTenantClaim,
		})
		if err != nil {
			return options, nil, err
		}
	}
	options.Tracing, flush, err = server.TracingFromEnvironment(ctx)
	return options, flush, err
}

// folder makes the data folder. A temporary one must start empty, since all that it holds will be removed.
func (c *serveCommand) folder() (folder.Folder, error) {
	if c.Temporary && c.Data == "" {
		path, err := os.MkdirTemp("", "forebear-")
		return folder.Folder(path), err
	}
	data, err := folder.Named(c.Data)
	if err == nil {
		err = data.Make()
	}
	if err != nil || !c.Temporary {
		return data, err
	}
	entries, err := os.ReadDir(string(data))
	if len(entries) > 0 {
		err = fmt.Errorf("--temporary would remove %s, which is not empty", data)
	}
	return data, err
}
