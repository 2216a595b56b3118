package pack

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/internal/updatetest"
	"github.com/holdfast/holdfast/models"
	"github.com/holdfast/holdfast/runtime/stream"
)

var emulate = flag.Bool("emulate", false, "run the packages on emulated processors and machines")

func build(t *testing.T, arch, settings string) string {
	t.Helper()
	if !*emulate {
		t.Skip("this takes minutes: see the check targets in mk/release.mk")
	}
	built, err := Build(t.Context(), Options{Settings: settings, Arch: arch, Out: t.TempDir()})
	must(t, err)
	return built.Path
}

func unpack(t *testing.T, arch, settings string) (root string) {
	t.Helper()
	root = t.TempDir()
	run(t, "dpkg-deb", "--extract", build(t, arch, settings), root)
	return root
}

// boot runs one of the scripts that start a machine, and shows its console.
func boot(t *testing.T, script string, args ...string) []byte {
	t.Helper()
	var console bytes.Buffer
	cmd := exec.Command("../emulate/"+script, args...)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&console, os.Stdout), os.Stderr
	must(t, cmd.Run())
	return console.Bytes()
}

// readingsFor returns a built-in model's self-test inputs, as JSON Lines.
func readingsFor(t *testing.T, name string) string {
	model, err := models.Open(name)
	must(t, err)
	described, err := model.Manifest()
	if err != nil {
		t.Fatal(err)
	}
	var text bytes.Buffer
	for values := range slices.Chunk(described.SelfTest.Input, described.ReadingSize()) {
		if len(described.Features) == 0 {
			must(t, json.NewEncoder(&text).Encode(map[string][]float32{"x": values}))
			continue
		}
		reading := map[string]float32{}
		for i, feature := range described.Features {
			reading[feature.Name] = values[i]
		}
		must(t, json.NewEncoder(&text).Encode(reading))
	}
	return text.String()
}

type answer struct {
	Status      string
	Prediction  json.RawMessage
	Probability float64
}

// agrees allows for processors that round differently.
func (a answer) agrees(b answer) bool {
	x, errX := strconv.ParseFloat(string(a.Prediction), 64)
	y, errY := strconv.ParseFloat(string(b.Prediction), 64)
	near := errX == nil && errY == nil && math.Abs(x-y) <= 1e-3*math.Abs(y)
	return a.Status == b.Status && (near || bytes.Equal(a.Prediction, b.Prediction)) && math.Abs(a.Probability-b.Probability) <= 1e-3
}

func answersHere(t *testing.T, name, readings string) (answers []answer) {
	model, err := models.Open(name)
	must(t, err)
	s, err := stream.New(model, stream.Options{})
	must(t, err)
	source, err := s.Open(stream.File{Path: agenttest.File(t, "readings.jsonl", readings)})
	must(t, err)
	defer source.Close()
	encoder := s.NewEncoder(stream.JSONLines)
	must(t, s.Replay(t.Context(), source, func(r *stream.Record) error {
		answers = append(answers, answer{})
		return json.Unmarshal(encoder.Append(nil, r), &answers[len(answers)-1])
	}, nil))
	return answers
}

func TestBuiltInModelsOnEveryPiProcessor(t *testing.T) {
	for _, name := range []string{"strain-energy", "polarity-daily", "polarity-weekly"} {
		settings := agenttest.File(t, "device.toml", fmt.Sprintf("model = %q\nlisten = 'off'\nstate = 'state'\n[[source]]\nurl = 'stdin:'", name))
		for arch, processors := range map[string][]string{
			"armhf": {"arm arm1176", "arm cortex-a7"},
			"arm64": {"aarch64 cortex-a53", "aarch64 cortex-a72", "aarch64 cortex-a76"},
		} {
			root := unpack(t, arch, settings)
			readings := readingsFor(t, name)
			want := answersHere(t, name, readings)
			packaged, err := os.ReadFile(root + "/etc/holdfast/holdfast.toml")
			must(t, err)
			for _, processor := range processors {
				emulator, cpu, _ := strings.Cut(processor, " ")
				moved := strings.NewReplacer(modelDir, root+modelDir, stateDir, t.TempDir()).Replace(string(packaged))
				cmd := exec.Command(testenv.Program(t, "qemu-"+emulator), "-cpu", cpu, root+"/usr/bin/holdfastd", "--config", agenttest.File(t, "moved.toml", moved))
				cmd.Stdin = strings.NewReader(readings)
				out, err := cmd.Output()
				must(t, err)
				lines, predicted := slices.Collect(bytes.Lines(out)), 0
				for i, line := range lines[:min(len(lines), len(want))] {
					var got answer
					if must(t, json.Unmarshal(line, &got)); !got.agrees(want[i]) {
						t.Fatalf("%s on %s: got %s, want %s %s %g", name, cpu, line, want[i].Status, want[i].Prediction, want[i].Probability)
					}
					predicted += min(1, len(got.Prediction))
				}
				if t.Logf("%s on %s: %d records, %d with predictions", name, cpu, len(lines), predicted); len(lines) != len(want) || predicted == 0 {
					t.Fail()
				}
			}
		}
	}
}

// The board starts in 1970, and its clock jumps without ending a probation.
func TestPi3StreamsRecords(t *testing.T) {
	signer := updatetest.NewSigner(t)
	root := unpack(t, "arm64", project(t, 1, fmt.Sprintf(`model = "model.int8.onnx"
[[source]]
url = "hwmon:cpu_thermal"
every = "500ms"
channel = [{name = "a", from = "temp1"}, {name = "b", from = "temp1", scale = -0.5}]
[update]
keys = [%q]
shadow_readings = 3
probation_readings = 1
`, signer.Public)))
	model, signature := signer.Sign(updatetest.Model{Version: 2, Bias: 2})
	updatetest.Write(t, root+"/update/model.onnx", model, signature)
	t.Setenv("MODULES", "bcm2835_thermal")
	t.Setenv("TIMEOUT", "900")
	console := boot(t, "boot.sh", "raspi3b", root, `holdfastd --config /etc/holdfast/holdfast.toml & agent=$!
		shows() { until wget -qO- http://127.0.0.1:9477/metrics 2>/dev/null | grep -q "$1"; do sleep 1; done; sleep 3; }
		shows 'source_up.* 1'; cp /update/* /var/lib/holdfast/inbox
		shows 'probation"} 1'; date -s 2030-01-01
		shows 'probation"} 1'; kill $agent; wait $agent`)
	var records []agenttest.Record
	for line := range bytes.Lines(console) {
		if line[0] == '{' {
			records = append(records, agenttest.Parse(t, line))
		}
	}
	if len(records) < 10 {
		t.Fatalf("only %d records", len(records))
	}
	first, last := records[0], records[len(records)-1]
	if first.Version != 1 || last.Version != 2 || last.Prediction == "" || last.Row != int64(len(records)-1) || first.Time[:4] != "1970" || last.Time[:4] != "2030" {
		t.Errorf("the records run from %+v to %+v", first, last)
	}
}

func TestPackageInstallsUpgradesAndPurges(t *testing.T) {
	signer, folder := updatetest.NewSigner(t), t.TempDir()
	settings := fmt.Sprintf(`model = "model.int8.onnx"
[[source]]
url = "serial:///dev/ttyS1"
[[sink]]
url = "file:///var/log/holdfast/records.jsonl"
[update]
keys = [%q]
shadow_readings = 3
probation_readings = 3
probation_time = "1s"
`, signer.Public)
	for _, version := range []int64{1, 2} {
		must(t, os.Rename(build(t, "amd64", project(t, version, settings)), filepath.Join(folder, fmt.Sprint(version, ".deb"))))
	}
	model, signature := signer.Sign(updatetest.Model{Version: 3, Bias: 3})
	updatetest.Write(t, folder+"/3.onnx", model, signature)
	must(t, os.CopyFS(folder, os.DirFS("testdata/guest")))
	// What the guest writes to its third serial port arrives at its second.
	cable := filepath.Join(t.TempDir(), "cable")
	boot(t, "debian.sh", folder, "-serial", "unix:"+cable+",server=on,wait=off", "-serial", "unix:"+cable)
}
