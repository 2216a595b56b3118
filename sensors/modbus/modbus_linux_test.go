package modbus

import (
	"encoding/json"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/sensors/serial"
)

const every = 50 * time.Millisecond

// serve runs pymodbus under the Python that Debian's package of it is for.
func serve(t *testing.T, args ...string) (stop func()) {
	testenv.Program(t, "pymodbus.server")
	server := exec.Command("/usr/bin/python3", append([]string{"testdata/server.py"}, args...)...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func served() ([]Register, map[string]float64) {
	registers := []Register{
		{Name: "input", Unit: 1, Table: "input", Type: "float32"}, {Name: "coil", Unit: 1, Table: "coil", Address: 1},
		{Name: "discrete", Unit: 1, Table: "discrete"}, {Name: "other", Unit: 7},
	}
	want := map[string]float64{"input": 123456, "coil": 1, "discrete": 1, "other": 77}
	address := 0
	for _, order := range []string{"ABCD", "CDAB", "BADC", "DCBA"} {
		for i, kind := range []string{"float32", "int32", "float64", "int16", "uint16"} {
			registers = append(registers, Register{Name: order + kind, Unit: 1, Address: uint16(address), Type: kind, Order: order})
			want[order+kind] = []float64{230.1, -123456, 1e-7, -2, 65000}[i]
			address += widths[kind]
		}
	}
	return registers, want
}

func expect(t *testing.T, tap *sensortest.Tap, want map[string]float64) {
	t.Helper()
	var got map[string]float64
	if err := json.Unmarshal(tap.Await(false).Messages[0].Text, &got); err != nil || !maps.Equal(got, want) {
		t.Fatalf("got %v (%v), want %v", got, err, want)
	}
}

func TestTCPThroughARestart(t *testing.T) {
	t.Parallel()
	address := mqtttest.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	stop := serve(t, "tcp", port)
	registers, want := served()
	source, err := TCP(address, every, registers)
	if err != nil || len(source.groups) != 5 {
		t.Fatalf("%v, with requests %v", err, source.groups)
	}
	tap := sensortest.Start(t, source)
	expect(t, tap, want)

	partly, _ := TCP(address, every, []Register{{Name: "absent", Unit: 1, Address: 999}, {Name: "other", Unit: 7}})
	other := sensortest.Start(t, partly)
	if other.Expect(`{"absent":null,"other":77}`); !strings.Contains(other.Batch.Trouble.Error(), "holding address 999") {
		t.Errorf("trouble: %v", other.Batch.Trouble)
	}

	stop()
	tap.Await(true)
	if text := string(tap.Await(true).Messages[0].Text); strings.Count(text, "null") != len(want) {
		t.Fatalf("old values were reused: %s", text)
	}
	serve(t, "tcp", port)
	expect(t, tap, want)
}

func TestRTU(t *testing.T) {
	t.Parallel()
	ours, theirs := filepath.Join(t.TempDir(), "ours"), filepath.Join(t.TempDir(), "theirs")
	a, b := sensortest.Plug(t, ours), sensortest.Plug(t, theirs)
	wire := func(to, from *os.File) {
		// Reading fails for as long as nobody has the far end open.
		for ; t.Context().Err() == nil; time.Sleep(every) {
			_, _ = io.Copy(to, from)
		}
	}
	go wire(a, b)
	go wire(b, a)
	serve(t, "rtu", theirs)
	port, _ := serial.NewPort(ours, 115200, "")
	registers, want := served()
	source, err := RTU(port, every, registers)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, sensortest.Start(t, source), want)
}

func TestBadRegisters(t *testing.T) {
	for _, r := range []Register{{Table: "hold"}, {Type: "float"}, {Order: "ACBD"}, {Table: "coil", Type: "int32"}, {Address: 65535, Type: "int32"}} {
		if _, err := TCP("127.0.0.1", every, []Register{r}); err == nil {
			t.Errorf("%+v was accepted", r)
		}
	}
}
