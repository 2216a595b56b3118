package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	model = "model = \"model.int8.onnx\"\n"
	stdin = "[[source]]\nurl = \"stdin:\"\n"
	meter = "[[source]]\nurl = \"modbus://127.0.0.1\"\nchannel = [{name = \"volts\", address = 0}]\n"
)

func TestDefaultsAndPaths(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "agent.toml")
	text := "\ufeff" + model + "state = \"state\"\n" + meter + "[[source]]\nurl = \"file:in.csv\"\n[[source]]\nurl = \"file:///in.csv\"\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Load(file)
	if err != nil {
		t.Fatal(err)
	}
	p := s.Pipelines[0]
	for got, want := range map[string]string{
		p.Name: "model", p.Model: filepath.Join(dir, "model.int8.onnx"), strings.Join(p.From, " "): "modbus file file-2",
		s.State: filepath.Join(dir, "state"), s.Sinks[0].URL: "stdout:",
		Target(s.Sources[1].URL): filepath.Join(dir, "in.csv"), Target(s.Sources[2].URL): "/in.csv",
		s.Sources[0].MaxAge.String(): (3 * time.Second).String(),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	source := func(lines string) string { return model + "[[source]]\n" + lines + "\n" }
	for text, want := range map[string]string{
		stdin:                                        "no model",
		model:                                        "no source",
		model + "stat = \"x\"\n" + stdin:             `line 2: unknown key "stat"`,
		model + stdin + "pasword = \"s3cret\"":       `unknown key "source.pasword"`,
		model + stdin + "baud = 9600":                "baud does not apply",
		model + meter + "every = \"often\"":          "line 5",
		model + meter + "every = 5":                  "missing unit",
		model + "device = \"a/b\"\n" + stdin:         "a name is",
		model + "listen = \"9477\"\n" + stdin:        "give an address",
		model + stdin + stdin:                        "same name or url",
		model + stdin + "[[pipeline]]\nmodel=\"a\"":  "belong inside",
		model + "sources = [\"usb\"]\n" + stdin:      `"usb" is unknown`,
		source(`url = "mqt://pi:s3cret@host/a"`):     "must begin with",
		source(`url = "mqtt://pi:s3cret@host"`):      "mqtt://host:1883/topic",
		source(`url = "serial:///dev/tty?baud=300"`): "options as keys",
		source(`url = "http://0.0.0.0:8080/in"`):     "set token",
		source(`url = "http://:8080/in"`):            "set token",
		source(`url = "iio:hx711"`):                  "[[source.channel]]",

		source("url = \"mqtt://host/a\"\nca_file = \"ca\""):                    "use mqtts://",
		source("url = \"modbus://host\"\nchannel = [{name = \"v\"}]"):          "address",
		model + stdin + "[[sink]]\nurl = \"mqtt://pi:s3cret@host/a/#\"":        "no wildcard",
		stdin + meter + "[[pipeline]]\nmodel=\"a\"\n[[pipeline]]\nmodel=\"b\"": "say which it reads",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestSupplies(t *testing.T) {
	for text, want := range map[string]string{
		model + meter:         `reads ["amps"]`,
		model + meter + stdin: "",
		model + meter + stdin + `columns = ["watts"]`:                             `reads ["amps"]`,
		model + meter + stdin + `columns = ["Amps"]`:                              "",
		model + "column.amps = \"watts\"\n" + meter + stdin + `columns=["watts"]`: "",
		model + "column.ams = \"watts\"\n" + stdin:                                "column.ams",
	} {
		s, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if err = s.Supplies(s.Pipelines[0], []string{"volts", "amps"}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}
