package main

import (
	"os"

	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/target"
)

// targetFlags say where a command's sessions are: on a server, or in a data folder.
type targetFlags struct {
	Server string `placeholder:"URL" group:"Connection" help:"The server. The default is $FOREBEAR_URL, or else the one running on the data folder."`
	Token  string `env:"FOREBEAR_TOKEN" group:"Connection" help:"A key or JWT. The default is the one in the data folder."`
	Data   string `placeholder:"DIR" group:"Connection" help:"The data folder. The default is $FOREBEAR_DATA, or else ~/.forebear."`

	CA   string `name:"tls-ca" env:"FOREBEAR_TLS_CA" placeholder:"FILE" group:"Connection" help:"The CA that signed the server's certificate."`
	Cert string `name:"tls-cert" env:"FOREBEAR_TLS_CLIENT_CERT" placeholder:"FILE" group:"Connection" help:"A client certificate."`
	Key  string `name:"tls-key" env:"FOREBEAR_TLS_CLIENT_KEY" placeholder:"FILE" group:"Connection" help:"Its private key."`
}

// target lets a flag win over the environment: --data means that folder even with FOREBEAR_URL set.
func (f targetFlags) target() target.Target {
	if f.Server == "" && f.Data == "" {
		f.Server = os.Getenv("FOREBEAR_URL")
	}
	return target.Target(f)
}

// with runs use with a client of the server, or of the data folder if no server is running on it. The
// role, auth.Agent or auth.Admin, picks the folder's token.
func (f targetFlags) with(role string, use func(*client.Client) error) error {
	c, release, err := f.target().Open(role)
	if err != nil {
		return err
	}
	err = use(c)
	if failure := release(); failure != nil {
		return failure // What was reported may not have reached the disk, which outranks any exit status.
	}
	return err
}
