package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/internal/retry"
	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/runtime/schema"
)

// subscribe gathers a topic's messages as lines, through the broker's restarts.
func subscribe(t *testing.T, broker *mqtttest.Broker, topic string) (gathered func() []byte) {
	options := mqtt.Options{ClientID: "subscriber", Persistent: true}
	first := broker.Dial(options)
	must(t, first.Subscribe(topic, false))
	must(t, first.Publish(t.Context(), mqtt.Message{Topic: "subscribed"}))
	first.Close()
	var mu sync.Mutex
	var text []byte
	go retry.Do(t.Context(), func() error {
		conn, err := mqtt.Dial(t.Context(), mqtt.Broker{Address: broker.Address}, options)
		if err != nil {
			return err
		}
		defer conn.Close()
		for err == nil {
			var batch []mqtt.Message
			var ids []uint16
			batch, err = conn.Receive(t.Context())
			mu.Lock()
			for _, m := range batch {
				text, ids = append(append(text, m.Payload...), '\n'), append(ids, m.ID)
			}
			mu.Unlock()
			_ = conn.Ack(ids, nil)
		}
		return err
	}, func(error) {})
	return func() []byte {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clip(text)
	}
}

// distinct drops the records whose run and row have been seen, as the manual tells consumers to.
func distinct(t *testing.T, text []byte) (records []agenttest.Record, duplicates int) {
	seen := map[string]agenttest.Record{}
	for line := range bytes.Lines(text) {
		r := agenttest.Parse(t, line)
		key := fmt.Sprint(r.Run, " ", r.Row)
		if first, ok := seen[key]; !ok {
			seen[key], records = r, append(records, r)
		} else if duplicates++; first.ID != r.ID || first.Answer != r.Answer {
			t.Fatalf("one run and row for two records:\n%+v\n%+v", first, r)
		}
	}
	slices.SortStableFunc(records, func(a, b agenttest.Record) int { return int(a.Row - b.Row) })
	return records, duplicates
}

func TestAnOutageIsSpooledAcrossAKill(t *testing.T) {
	t.Parallel()
	model, in, out := agenttest.Plant(t, schema.Schema{}), mqtttest.Start(t), mqtttest.Start(t)
	published, readings := subscribe(t, out, "records"), agenttest.Readings(300)
	out.Stop()
	a := agenttest.New(t, oneSource+"[[sink]]\nurl = '%s'", model, in.URL("readings"), out.URL("records")).Start()
	agenttest.Until(t, "the subscription", func() bool { return a.Metric("source_up") == 1 })
	must(t, in.Dial(mqtt.Options{}).Publish(t.Context(), messages("readings", readings)...))
	agenttest.Until(t, "the spool", func() bool {
		files, _ := filepath.Glob(filepath.Join(a.State, "spool/*/*.jsonl"))
		text, _ := os.ReadFile(append([]string{""}, files...)[len(files)])
		return bytes.Contains(text, []byte(`"row":299,`))
	})
	a.Kill()
	in.Stop()
	out.Resume()
	a.Start()
	agenttest.Until(t, "the last record", func() bool { return bytes.Contains(published(), []byte(`"row":299,`)) })
	got, _ := distinct(t, published())
	agenttest.Same(t, got, predict(t, model, lines(readings)))
}

func TestRowsOfASourceThatCannotRepeatAreNeverReused(t *testing.T) {
	t.Parallel()
	a := agenttest.New(t, oneSource, agenttest.Plant(t, schema.Schema{}), "stdin:").Start()
	before := ask(a, `{"a":1,"b":1}`)
	a.Kill()
	if after := ask(a.Start(), `{"a":2,"b":2}`); after.Run == before.Run {
		t.Errorf("got %+v after %+v", after, before)
	}
}

// stuck gives an agent a file sink, and a standard output that nobody reads until release is called.
func stuck(t *testing.T, source string) (a *agenttest.Agent, release func()) {
	a = agenttest.New(t, "sink = [{url = 'stdout:', spool_mib = 1}, {url = 'file:records.jsonl'}]\n"+oneSource, agenttest.Plant(t, schema.Schema{}), source)
	unread, stdout, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { unread.Close() })
	a.Prepare = func(cmd *exec.Cmd) { cmd.Stdout = stdout }
	return a.Start(), func() { go func() { _, _ = io.Copy(io.Discard, unread) }() }
}

func TestAFullSpoolDropsOnlyWhatCannotWait(t *testing.T) {
	t.Parallel()
	const rows = 15_000
	link := filepath.Join(t.TempDir(), "tty")
	device := sensortest.Plug(t, link)
	a, release := stuck(t, "serial://"+link)
	a.Ready()
	fmt.Fprint(device, lines(agenttest.Readings(rows)))
	agenttest.Until(t, "every record in the file", func() bool { return a.Metric(`sink_sent_total{sink="file`) == rows })
	dropped := a.Metric("sink_dropped_total")
	release()
	agenttest.Until(t, "the rest", func() bool { return a.Metric(`sink_sent_total{sink="stdout`) == rows-dropped })
	if a.Stop(); dropped == 0 {
		t.Error("the spool passed its bound")
	}
	contains(t, a.Log(), fmt.Sprint("dropped=", dropped))
}

func TestAFullSpoolMakesStandardInputWait(t *testing.T) {
	t.Parallel()
	const rows = 15_000
	a, release := stuck(t, "stdin:")
	go fmt.Fprint(a.Stdin, lines(agenttest.Readings(rows)))
	agenttest.Until(t, "the wait", func() bool { return strings.Contains(a.Get("/healthz"), "waiting for the sink stdout:") })
	release()
	agenttest.Until(t, "every record", func() bool { return a.Metric("sink_sent_total") == 2*rows })
}

// small makes the agent's state folder a small file system of its own, that only it sees.
func small(t *testing.T, a *agenttest.Agent, prepare string) {
	if err := exec.Command("unshare", "-rm", "true").Run(); err != nil {
		t.Skip("this test needs a mount namespace:", err)
	}
	unshare, _ := exec.LookPath("unshare")
	a.Prepare = func(cmd *exec.Cmd) {
		script := `mkdir -p "$0" && mount -t tmpfs -o size=64k none "$0" && { ` + prepare + `; exec "$@"; }`
		cmd.Path, cmd.Args = unshare, append([]string{"unshare", "-rm", "sh", "-c", script, a.State}, cmd.Args...)
	}
}

func TestInferenceGoesOnWithoutADisk(t *testing.T) {
	model, readings := agenttest.Plant(t, schema.Schema{}), agenttest.Readings(400)
	for problem, prepare := range map[string]string{"no space left": `cat /dev/zero >"$0/filler"`, "read-only": `mount -o remount,ro,bind "$0"`} {
		t.Run(problem, func(t *testing.T) {
			t.Parallel()
			broker := mqtttest.Start(t)
			a := agenttest.New(t, "sink = [{url = 'stdout:'}, {url = 'mqtt://%s/away'}]\n"+oneSource, mqtttest.FreeAddress(t), model, broker.URL("readings"))
			small(t, a, prepare)
			a.Start()
			agenttest.Until(t, "the subscription", func() bool { return a.Metric("source_up") == 1 })
			must(t, broker.Dial(mqtt.Options{}).Publish(t.Context(), messages("readings", readings)...))
			agenttest.Same(t, a.Records(len(readings)), predict(t, model, lines(readings)))
			contains(t, a.Get("/healthz"), "state: ", problem)
			a.Stop()
			contains(t, a.Log(), "left unacknowledged")
			a.Prepare = nil
			agenttest.Same(t, a.Start().Records(2 * len(readings))[len(readings):], predict(t, model, lines(readings)))
		})
	}
}

func TestDamagedStateNeverPreventsAStart(t *testing.T) {
	t.Parallel()
	model, readings := agenttest.Plant(t, schema.Schema{Window: 3}), agenttest.Readings(30)
	a, want := agenttest.New(t, oneSource, model, "stdin:"), predict(t, model, lines(readings))
	must(t, a.Run(lines(readings[:10])))
	must(t, os.Truncate(filepath.Join(a.State, "checkpoint"), 100))
	must(t, a.Run(lines(readings[10:])))
	agenttest.Same(t, a.Records(0), want)

	for i, name := range []string{"checkpoint", "checkpoint.a", "checkpoint.b"} {
		must(t, os.Truncate(filepath.Join(a.State, name), int64(40*i)))
	}
	must(t, a.Run(lines(readings)))
	got := a.Records(0)
	if agenttest.Same(t, got[30:], want); got[30].Run == got[29].Run {
		t.Error("rows began again within one run")
	}
}

func TestStateOfTheFirstFormatOpens(t *testing.T) {
	t.Parallel()
	a := agenttest.New(t, oneSource, agenttest.Plant(t, schema.Schema{Window: 3}), "stdin:")
	must(t, os.CopyFS(a.State, os.DirFS("testdata/state1")))
	if r := ask(a.Start(), `{"a":0.5,"b":0.25}`); r.Row != 2 || r.Prediction != "1.75" || r.Run != "fixture1" {
		t.Errorf("got %+v", r)
	}
}

func TestOneAgentForEachStateFolder(t *testing.T) {
	t.Parallel()
	a := agenttest.New(t, oneSource, agenttest.Plant(t, schema.Schema{}), "stdin:").Start().Ready()
	second := agenttest.New(t, "")
	if second.Run("", "--config", a.Settings) == nil {
		t.Error("a second agent ran")
	}
	contains(t, second.Log(), "another agent is using")
}

func TestSystemdHearsOfStartProgressAndStop(t *testing.T) {
	t.Parallel()
	name := fmt.Sprint("@holdfast-test-", os.Getpid())
	socket, err := net.ListenPacket("unixgram", name)
	must(t, err)
	defer socket.Close()
	must(t, socket.SetDeadline(time.Now().Add(sensortest.Patience)))
	a := agenttest.New(t, oneSource, agenttest.Plant(t, schema.Schema{}), "stdin:")
	a.Prepare = func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+name, "WATCHDOG_USEC=100000") }
	a.Start()
	for _, want := range []string{"READY=1", "WATCHDOG=1", "WATCHDOG=1", "STOPPING=1"} {
		if want == "STOPPING=1" {
			a.Stdin.Close()
		}
		for message := make([]byte, 64); !strings.HasPrefix(string(message), want); {
			_, _, err := socket.ReadFrom(message)
			must(t, err)
		}
	}
	must(t, a.Wait())
}
