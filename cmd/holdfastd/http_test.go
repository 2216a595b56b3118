package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/runtime/schema"
)

// selfSigned returns a file with a certificate for 127.0.0.1 and its key.
func selfSigned(t *testing.T) (file string, pair tls.Certificate) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...)
	pair, err = tls.X509KeyPair(text, text)
	must(t, err)
	return agenttest.File(t, "pair.pem", string(text)), pair
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	serverFile, server := selfSigned(t)
	clientFile, client := selfSigned(t)
	open, mutual, trusted := mqtttest.FreeAddress(t), mqtttest.FreeAddress(t), x509.NewCertPool()
	trusted.AddCert(server.Leaf)
	a := agenttest.New(t, oneSource+"cert_file = '%s'\n[[source]]\nurl = 'https://%s/in'\ncert_file = '%[3]s'\nca_file = '%[5]s'",
		agenttest.Plant(t, schema.Schema{}), "https://"+open+"/in", serverFile, mutual, clientFile).Start().Ready()
	accepted := func(url string, own ...tls.Certificate) bool {
		poster := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted, Certificates: own}, DisableKeepAlives: true}}
		response, err := poster.Post(url+"/in", "", strings.NewReader(`{"a":1,"b":2}`))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusAccepted
	}
	got := fmt.Sprint(accepted("https://"+open), accepted("http://"+open), accepted("https://"+mutual, client), accepted("https://"+mutual), accepted("https://"+mutual, server))
	if a.Stop(); got != "true false true false false" || len(a.Records(2)) != 2 {
		t.Errorf("accepted: %s, with %d records", got, len(a.Records(2)))
	}
}

func TestWhatHTTPAcceptsSurvivesAKillWithTheSinkAway(t *testing.T) {
	t.Parallel()
	model, readings, out := agenttest.Plant(t, schema.Schema{Window: 3}), agenttest.Readings(150), mqtttest.Start(t)
	published, url := subscribe(t, out, "records"), "http://"+mqtttest.FreeAddress(t)+"/readings"
	a := agenttest.New(t, oneSource+"[[sink]]\nurl = '%s'", model, url, out.URL("records")).Start().Ready()
	out.Stop()
	for _, reading := range readings {
		if code := post(t, url, reading); code != http.StatusAccepted {
			t.Fatal(code)
		}
	}
	a.Kill()
	out.Resume()
	a.Start()
	agenttest.Until(t, "the last record", func() bool { return strings.Contains(string(published()), `"row":149,`) })
	got, _ := distinct(t, published())
	agenttest.Same(t, got, predict(t, model, lines(readings)))
}
