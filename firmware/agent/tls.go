package agent

import (
	"cmp"
	"crypto/tls"
	"fmt"

	"github.com/holdfast/holdfast/internal/mqtt"
)

// serverTLS reads the certificates anew for each connection, so that renewed
// ones are used. With a CA file, clients must show a certificate that it signed.
func serverTLS(files mqtt.Credentials) (*tls.Config, error) {
	load := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		pair, err := tls.LoadX509KeyPair(files.CertFile, cmp.Or(files.KeyFile, files.CertFile))
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		config := &tls.Config{Certificates: []tls.Certificate{pair}}
		if files.CAFile != "" {
			config.ClientAuth = tls.RequireAndVerifyClientCert
			config.ClientCAs, err = files.Authorities()
		}
		return config, err
	}
	_, err := load(nil)
	return &tls.Config{GetConfigForClient: load}, err
}
