package mqtt

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/internal/testenv"
)

func start(t *testing.T, url string, credentials Credentials, position []byte) *sensortest.Tap {
	source, err := New(url, credentials, "agent")
	if err != nil {
		t.Fatal(err)
	}
	source.Resume(position)
	return sensortest.Start(t, source)
}

func publish(t *testing.T, broker *mqtttest.Broker, messages ...mqtt.Message) {
	t.Helper()
	if err := broker.Dial(mqtt.Options{}).Publish(t.Context(), messages...); err != nil {
		t.Fatal(err)
	}
}

func reading(text string) mqtt.Message { return mqtt.Message{Topic: "plant/a", Payload: []byte(text)} }

func TestRepeatsExactlyWhatThePositionLacks(t *testing.T) {
	broker := mqtttest.Start(t)
	publish(t, broker, mqtt.Message{Topic: "plant/a", Payload: []byte("old"), Retain: true})
	tap := start(t, broker.URL("plant/#"), Credentials{}, nil)
	tap.Await(false)
	publish(t, broker, reading("settled"))
	tap.Expect("settled")
	tap.Batch.Receipt.Settle()
	publish(t, broker, reading("same"))
	tap.Expect("same")
	position := tap.Batch.Receipt.Position()
	publish(t, broker, reading("same"))
	tap.Expect("same")
	tap.Stop()

	publish(t, broker, reading("while away"))
	tap = start(t, broker.URL("plant/#"), Credentials{}, position)
	tap.Expect("same", "while away")

	broker.Stop()
	tap.Await(true)
	broker.Resume()
	publish(t, broker, reading("after the restart"))
	tap.Expect("after the restart")
}

func TestAnOversizedMessageCostsOnlyItself(t *testing.T) {
	broker := mqtttest.Start(t)
	tap := start(t, broker.URL("plant/a"), Credentials{}, nil)
	tap.Await(false)
	publish(t, broker, mqtt.Message{Topic: "plant/a", Payload: bytes.Repeat([]byte("1"), 3*table.MaxLine)})
	if batch := tap.Next(); len(batch.Messages) != 1 || !batch.Messages[0].TooLong {
		t.Fatalf("got %d messages, and %v", len(batch.Messages), batch.Trouble)
	}
	publish(t, broker, reading("1,2\n3,4"))
	tap.Expect("1,2", "3,4")
}

func TestTLSAndPassword(t *testing.T) {
	// The standard library's test certificate is valid for 127.0.0.1.
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	dir := sensortest.Folder(t, map[string]string{
		"cert":     string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"key":      string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"password": "s3cret",
	})
	file := func(name string) string { return filepath.Join(dir, name) }
	add := exec.Command(testenv.Program(t, "mosquitto_passwd"), "-c", "-b", file("users"), "pi", "s3cret")
	if add.Stderr = os.Stderr; add.Run() != nil {
		t.Fatal("mosquitto_passwd failed")
	}
	secure := mqtttest.FreeAddress(t)
	broker := mqtttest.Start(t, "password_file "+file("users"),
		"listener "+strings.TrimPrefix(secure, "127.0.0.1:")+" 127.0.0.1", "certfile "+file("cert"), "keyfile "+file("key"))
	url := "mqtts://" + secure + "/plant/a"

	tap := start(t, url, Credentials{CAFile: file("cert"), Username: "pi", PasswordFile: file("password")}, nil)
	tap.Await(false)
	publish(t, broker, reading("private"))
	tap.Expect("private")
	tap.Stop()
	for want, credentials := range map[string]Credentials{
		"certificate":   {Username: "pi", Password: "s3cret"},
		"login refused": {CAFile: file("cert"), Username: "pi", Password: "wrong"},
	} {
		if err := start(t, url, credentials, nil).Next().Trouble; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyAWildcardNamesTopics(t *testing.T) {
	for filter, want := range map[string]string{"plant/+": "plant/a", "#": "plant/a", "plant/a": ""} {
		broker := mqtttest.Start(t)
		tap := start(t, broker.URL(filter), Credentials{}, nil)
		tap.Await(false)
		publish(t, broker, reading("1\n2"))
		if got := tap.Next().Messages; len(got) != 2 || got[0].Topic != want || got[1].Topic != want {
			t.Errorf("through %s: got %+v, want the topic %q", filter, got, want)
		}
	}
}
