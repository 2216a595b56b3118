// Package mqtt is one connection to a broker, on Eclipse Paho's packet codecs.
// It speaks MQTT 5, or 3.1.1 to a broker that does not.
//
// Paho's own client acknowledges on a timer and cannot say which of several
// ordered publishes have arrived. Losing nothing at speed needs both: here a
// whole batch is acknowledged, or published and confirmed, in one call.
package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/holdfast/holdfast/internal/dial"
)

// Credentials say how to log in to a broker and how to trust it.
type Credentials struct {
	Username     string `toml:"username"`
	Password     string `toml:"password"`
	PasswordFile string `toml:"password_file"`
	// CAFile holds the certificates to trust, in place of the system's.
	CAFile string `toml:"ca_file"`
	// CertFile and KeyFile are the client's own certificate.
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
}

// Authorities reads CAFile.
func (c Credentials) Authorities() (*x509.CertPool, error) {
	pem, err := os.ReadFile(c.CAFile)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("%s holds no PEM certificate", c.CAFile)
	}
	return pool, err
}

// Broker is where to connect, and as whom.
type Broker struct {
	Address string // host and port
	TLS     bool
	Topic   string // the URL's path without its first slash; may be empty
	Credentials
}

// ParseURL reads mqtt://[user:password@]host[:port][/topic], or mqtts:// for
// TLS. What credentials leaves empty is taken from the URL.
func ParseURL(text string, credentials Credentials) (Broker, error) {
	// In a topic, # is a wildcard and does not begin a fragment.
	u, err := url.Parse(strings.ReplaceAll(text, "#", "%23"))
	if err != nil || u.Hostname() == "" || u.Scheme != "mqtt" && u.Scheme != "mqtts" {
		return Broker{}, errors.New("a broker's URL looks like mqtt://host:1883/topic, or mqtts://host:8883/topic for TLS")
	}
	if u.RawQuery != "" {
		return Broker{}, errors.New("a broker's URL takes no options after ?: give them as keys beside it")
	}
	b := Broker{TLS: u.Scheme == "mqtts", Topic: strings.TrimPrefix(u.Path, "/"), Credentials: credentials}
	port := "1883"
	if b.TLS {
		port = "8883"
	} else if b.CAFile != "" || b.CertFile != "" {
		return Broker{}, errors.New("certificates are given but mqtt:// is not encrypted: use mqtts://")
	}
	b.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	password, _ := u.User.Password()
	b.Username, b.Password = cmp.Or(b.Username, u.User.Username()), cmp.Or(b.Password, password)
	return b, nil
}

// ReadPassword returns the password, from its file if it has one.
func (c Credentials) ReadPassword() (string, error) {
	if c.PasswordFile == "" {
		return c.Password, nil
	}
	text, err := os.ReadFile(c.PasswordFile)
	return strings.TrimRight(string(text), "\r\n"), err
}

// TLSConfig reads a client's certificates.
func (c Credentials) TLSConfig() (config *tls.Config, err error) {
	if config = new(tls.Config); c.CAFile != "" {
		config.RootCAs, err = c.Authorities()
	}
	if err == nil && c.CertFile != "" {
		config.Certificates = make([]tls.Certificate, 1)
		config.Certificates[0], err = tls.LoadX509KeyPair(c.CertFile, cmp.Or(c.KeyFile, c.CertFile))
	}
	return config, err
}

// dial reads the certificates anew each time, so that renewed ones are used.
func (b Broker) dial(ctx context.Context) (net.Conn, error) {
	if !b.TLS {
		return dial.Context(ctx, "tcp", b.Address)
	}
	config, err := b.TLSConfig()
	if err != nil {
		return nil, err
	}
	config.ServerName, _, _ = net.SplitHostPort(b.Address)
	socket, err := dial.Context(ctx, "tcp", b.Address)
	if err != nil {
		return nil, err
	}
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, err
	}
	return secure, nil
}
