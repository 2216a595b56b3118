package main

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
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
	"github.com/holdfast/holdfast/runtime/schema"
)

var (
	kills    = flag.Int("kills", 6, "how often each test of kills kills the agent")
	rabbitMQ = flag.String("rabbitmq", "", "a rabbitmq-server script, to test against that broker too")
)

const perRound = 500

// ordeal is an agent with three sinks, that is killed while readings flow.
type ordeal struct {
	*agenttest.Agent
	t         *testing.T
	model     string
	file      string
	broker    *mqtttest.Broker
	published func() []byte
	readings  []string
	random    *rand.Rand
}

func newOrdeal(t *testing.T, broker *mqtttest.Broker, source string) *ordeal {
	o := &ordeal{
		t: t, model: agenttest.Plant(t, schema.Schema{Window: 3}), file: filepath.Join(t.TempDir(), "records.jsonl"), broker: broker,
		published: subscribe(t, broker, "records/press"), readings: agenttest.Readings(*kills * perRound), random: rand.New(rand.NewPCG(3, 0)),
	}
	o.Agent = agenttest.New(t, "device = 'press'\nkeep = ['id']\nsink = [{url = 'stdout:'}, {url = 'file:%s'}, {url = '%s'}]\n"+oneSource,
		o.file, broker.URL("records/{device}"), o.model, source)
	return o
}

// run kills the agent once while each round of readings is sent. After one round in restartOdds the broker restarts.
func (o *ordeal) run(restartOdds int, send func(round []string)) {
	o.Start().Ready()
	for round := range slices.Chunk(o.readings, perRound) {
		var sending sync.WaitGroup
		sending.Go(func() { send(round) })
		time.Sleep(time.Duration(o.random.IntN(400)) * time.Millisecond)
		o.Kill()
		o.Start()
		if sending.Wait(); o.random.IntN(restartOdds) == 0 {
			o.broker.Stop()
			time.Sleep(time.Duration(o.random.IntN(300)) * time.Millisecond)
			o.broker.Resume()
		}
	}
}

func (o *ordeal) publish(round []string) {
	publisher := o.broker.Dial(mqtt.Options{})
	defer publisher.Close()
	for few := range slices.Chunk(messages("readings", round), 5) {
		if err := publisher.Publish(o.t.Context(), few...); err != nil {
			o.t.Error(err)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// outputs waits for the last record, stops the agent, and returns what each sink has.
func (o *ordeal) outputs() map[string][]byte {
	last := fmt.Appendf(nil, `"id":%d,`, len(o.readings)-1)
	all := func() map[string][]byte {
		written, _ := os.ReadFile(o.file)
		return map[string][]byte{"stdout": o.Output(), "file": written, "mqtt": o.published()}
	}
	// A killed agent may have given it to one sink only, before the source repeats it for the others.
	for sink := range all() {
		agenttest.Until(o.t, "the last record in "+sink, func() bool { return bytes.Contains(all()[sink], last) })
	}
	agenttest.Until(o.t, "every sink", func() bool { return strings.Count(o.Get("/status"), `"waiting_bytes":0`) == 3 })
	if losses := o.Metric("source_losses_total") + o.Metric("sink_dropped_total"); losses > 0 || strings.Contains(o.Log(), "been lost") {
		o.t.Error("the agent reports losses")
	}
	o.Stop()
	return all()
}

// expectExactly wants the records of predict from each sink, once duplicates are dropped.
func (o *ordeal) expectExactly() {
	want := predict(o.t, o.model, lines(o.readings))
	for sink, text := range o.outputs() {
		got, duplicates := distinct(o.t, text)
		o.t.Logf("%s: %d records and %d duplicates, through %d kills", sink, len(got), duplicates, *kills)
		agenttest.Same(o.t, got, want)
	}
}

func TestKillsWithEachBroker(t *testing.T) {
	const queue = "max_queued_messages 0"
	for name, start := range map[string]func(*testing.T) *mqtttest.Broker{
		"Mosquitto":  func(t *testing.T) *mqtttest.Broker { return mqtttest.Start(t, queue) },
		"restricted": func(t *testing.T) *mqtttest.Broker { return mqtttest.Restricted(t, queue) },
		"3.1.1": func(t *testing.T) *mqtttest.Broker {
			return mqtttest.Start(t, queue, "set_tcp_nodelay true").Behind(mqtttest.Limits{Legacy: true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := start(t)
			o := newOrdeal(t, broker, broker.URL("readings"))
			o.run(3, o.publish)
			o.expectExactly()
		})
	}
}

func TestKillsWithRabbitMQ(t *testing.T) {
	if *rabbitMQ == "" {
		t.Skip("it is slow: make agent-rabbitmq runs it")
	}
	broker := mqtttest.RabbitMQ(t, *rabbitMQ)
	o := newOrdeal(t, broker, broker.URL("readings"))
	o.run(10, o.publish)
	o.expectExactly()
}

func TestKillsWithARotatedFile(t *testing.T) {
	t.Parallel()
	path := agenttest.File(t, "readings.log", "")
	o, rotations := newOrdeal(t, mqtttest.Start(t, "max_queued_messages 0"), "file://"+path), 0
	name := func(n int) string { return fmt.Sprint(path, ".", n) }
	// As logrotate does with delaycompress.
	rotate := func() {
		for n := rotations; n > 1; n-- {
			must(t, os.Rename(name(n)+".gz", name(n+1)+".gz"))
		}
		if rotations++; rotations > 1 {
			must(t, os.Rename(name(1), name(2)))
		}
		must(t, os.Rename(path, name(1)))
		if text, err := os.ReadFile(name(2)); err == nil {
			var packed bytes.Buffer
			zip := gzip.NewWriter(&packed)
			_, _ = zip.Write(text)
			must(t, zip.Close())
			must(t, os.WriteFile(name(2)+".gz", packed.Bytes(), 0o600))
			must(t, os.Remove(name(2)))
		}
	}
	random := rand.New(rand.NewPCG(4, 0))
	o.run(3, func(round []string) {
		for few := range slices.Chunk(round, 5) {
			log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
			must(t, err)
			fmt.Fprint(log, lines(few))
			log.Close()
			if time.Sleep(4 * time.Millisecond); random.IntN(25) == 0 {
				rotate()
			}
		}
	})
	t.Log(rotations, "rotations")
	o.expectExactly()
}

func TestKillsWithHTTP(t *testing.T) {
	t.Parallel()
	url := "http://" + mqtttest.FreeAddress(t) + "/readings"
	o := newOrdeal(t, mqtttest.Start(t, "max_queued_messages 0"), url)
	o.run(2, func(round []string) {
		for few := range slices.Chunk(round, 5) {
			agenttest.Until(t, "a 202", func() bool {
				response, err := http.Post(url, "", strings.NewReader(lines(few)))
				return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusAccepted
			})
		}
	})
	// A body whose 202 was lost is sent again, and may count twice. So the rows
	// are those of each one's last run, and must hold every reading.
	for sink, text := range o.outputs() {
		distinct(t, text)
		var got []agenttest.Record
		for line := range bytes.Lines(text) {
			if r := agenttest.Parse(t, line); int(r.Row) < len(got) {
				got[r.Row] = r
			} else {
				got = append(got, r)
			}
		}
		var taken []string
		for _, r := range got {
			taken = append(taken, o.readings[idOf(t, r)])
		}
		agenttest.Same(t, got, predict(t, o.model, lines(taken)))
		slices.Sort(taken)
		if n := len(slices.Compact(taken)); n != len(o.readings) {
			t.Errorf("%s has %d of the %d readings that were accepted", sink, n, len(o.readings))
		}
		t.Logf("%s: %d readings, of which %d counted twice, through %d kills", sink, len(o.readings), len(got)-len(o.readings), *kills)
	}
}

func idOf(t *testing.T, r agenttest.Record) (id int) {
	_, err := fmt.Sscan(fmt.Sprint(r.ID), &id)
	must(t, err)
	return id
}

// onOwnDisk runs a test again where it can mount a small file system, and there returns its folder.
func onOwnDisk(t *testing.T) (dir string, inside bool) {
	const variable = "HOLDFAST_TEST_DISK"
	if dir = os.Getenv(variable); dir != "" {
		return dir, true
	}
	if err := exec.Command("unshare", "-rm", "true").Run(); err != nil {
		t.Skip("this test needs a mount namespace:", err)
	}
	dir = t.TempDir()
	again := exec.Command("unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=32m none "$0" && exec "$@"`, dir,
		os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", fmt.Sprint("-kills=", *kills))
	again.Env = append(os.Environ(), variable+"="+dir)
	out, err := again.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fail()
	}
	return "", false
}

func TestKillsOnADiskThatFillsAndClears(t *testing.T) {
	t.Parallel()
	disk, inside := onOwnDisk(t)
	if !inside {
		return
	}
	in, out := mqtttest.Start(t, "max_queued_messages 0"), mqtttest.Start(t, "max_queued_messages 0")
	o, filler, rounds := newOrdeal(t, out, in.URL("readings")), filepath.Join(disk, "filler"), 0
	must(t, os.Symlink(disk, o.State))
	o.run(1<<30, func(round []string) {
		// For two rounds in three, records can be neither sent nor stored.
		if rounds++; rounds%3 == 1 {
			if os.WriteFile(filler, make([]byte, 32<<20), 0o600) == nil {
				t.Error("the disk has room")
			}
			out.Stop()
		} else if rounds%3 == 0 {
			must(t, os.Remove(filler))
			out.Resume()
		}
		must(t, in.Dial(mqtt.Options{}).Publish(t.Context(), messages("readings", round)...))
		time.Sleep(300 * time.Millisecond)
	})
	if os.Remove(filler) == nil {
		out.Resume()
	}
	if log := o.Log(); strings.Contains(log, "damaged") || strings.Contains(log, "checkpoint.a") || strings.Contains(log, "checkpoint.b") {
		t.Error("a checkpoint did not fit")
	}
	o.expectExactly()
	contains(t, o.Log(), "no space left")
}

func TestAFileWaitsForAFullDisk(t *testing.T) {
	t.Parallel()
	disk, inside := onOwnDisk(t)
	if !inside {
		return
	}
	const rows = 60_000
	model, text := agenttest.Plant(t, schema.Schema{}), lines(agenttest.Readings(rows))
	filler, records := filepath.Join(disk, "filler"), filepath.Join(disk, "records")
	a := agenttest.New(t, oneSource+"[[sink]]\nurl = 'file:%s'", model, "file://"+agenttest.File(t, "log", text), records)
	must(t, os.Symlink(disk, a.State))
	must(t, os.WriteFile(filler, make([]byte, 31<<20), 0o600))
	a.Start()
	agenttest.Until(t, "the wait", func() bool { return strings.Contains(a.Get("/healthz"), "waiting for the sink") })
	must(t, os.Remove(filler))
	agenttest.Until(t, "every record", func() bool { return a.Metric("sink_sent_total") == rows })
	written, err := os.ReadFile(records)
	must(t, err)
	got, _ := distinct(t, written)
	agenttest.Same(t, got, predict(t, model, text))
}
