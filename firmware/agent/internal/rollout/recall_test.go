package rollout_test

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/updatetest"
)

func (d *device) expectRefusal(m model, reason string) {
	d.Helper()
	if err := d.receive(d.Sign(m)); err == nil || !strings.Contains(err.Error(), reason) {
		d.Fatalf("version %d: got %v, want a refusal with %q", m.Version, err, reason)
	}
}

func TestRecallsGoBackStepByStep(t *testing.T) {
	d := newDevice(t, model{Version: 1, Bias: 1})
	d.install(model{Version: 2, Bias: 2})
	d.install(model{Version: 3, Bias: 3})
	d.offer(model{Version: 4, Bias: 4})
	d.feed(20, 0, 0)
	if d.receive(updatetest.NewSigner(t).Recall(4)) == nil {
		t.Fatal("a stranger's recall was taken")
	}
	for version := int64(4); version > 1; version-- {
		for range 2 {
			first := len(d.records)
			d.must(d.receive(d.Recall(version)))
			d.feed(3, 0, 0)
			d.expectAnswers(first, map[int64]float32{version - 1: float32(version - 1)})
			d.restart()
			d.expect(version-1, version-1, 0)
			d.expectRefusal(model{Version: version, Bias: 9}, "recalled")
		}
	}
}

func TestAVersionFarAheadCanBeLeft(t *testing.T) {
	const before, today, ahead = 20260101000000, 20270101000000, 20990101000000
	for name, installed := range map[string]int64{"an update": before, "the package's model": ahead} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, model{Version: installed})
			if installed != ahead {
				d.install(model{Version: ahead})
			}
			d.expectRefusal(model{Version: today}, "rollback 20990101000000")
			d.must(d.receive(d.Recall(ahead)))
			d.restart()
			d.install(model{Version: today})
			d.install(model{Version: today + 1})
			d.expectRefusal(model{Version: ahead}, "recalled")
			d.expectRefusal(model{Version: today}, "not newer")
		})
	}
}
