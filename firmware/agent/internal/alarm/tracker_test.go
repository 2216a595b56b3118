package alarm

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/runtime/stream"
)

// plant is a tracker with a clock, and what it has said.
type plant struct {
	*Tracker
	now            time.Time
	row            int64
	events, health []string
}

func newPlant() *plant {
	p := &plant{now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	p.Tracker = NewTracker(p, p.now)
	return p
}

func (p *plant) Alarm(event Event, e *Episode) {
	p.events = append(p.events, fmt.Sprint(event, " ", e.Group, ":", e.Cause, e.Channels))
}

func (p *plant) Health(problem string, over bool) {
	if over {
		problem = "over"
	}
	p.health = append(p.health, problem)
}

// feed gives a group a record each second for each letter: ok, shift, fault, frozen (z) or warming.
func (p *plant) feed(group, letters string, channels ...string) {
	for _, letter := range letters {
		r := &stream.Record{Row: p.row, Group: group, Channels: channels, Prediction: []float32{1}}
		r.Status = map[rune]stream.Status{'o': stream.OK, 's': stream.Shift, 'f': stream.Fault, 'z': stream.Fault, 'w': stream.Warming}[letter]
		if r.Reason = map[rune]string{'f': "missing", 'z': "frozen"}[letter]; letter == 'f' || letter == 'w' {
			r.Prediction = nil
		}
		p.row, p.now = p.row+1, p.now.Add(time.Second)
		p.Add(r, p.now)
	}
}

func expect(t *testing.T, got []string, want string) {
	t.Helper()
	if text := strings.Join(got, " | "); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func describe(episodes []Episode) (texts []string) {
	for _, e := range episodes {
		texts = append(texts, fmt.Sprint(e.Group, ":", e.Cause, e.Channels, e.Current, e.Row, e.LastRow, e.End.IsZero()))
	}
	return texts
}

func TestEpisodesFollowEachGroup(t *testing.T) {
	p := newPlant()
	p.feed("x", "s", "a")
	p.feed("y", "f", "a")
	p.feed("y", "f", "a", "b")
	p.feed("x", "ss", "b")
	p.feed("y", "f", "b")
	p.feed("x", "f", "c")
	p.feed("x", "ws")
	expect(t, describe(p.Episodes()), "x:shift[b a] [] 0 8 true | y:fault[a b] [b] 1 5 true | x:fault[c] [] 6 6 false")
	expect(t, p.events, "start x:shift[a] | start y:fault[a] | spread y:fault[a b] | spread x:shift[a b] | start x:fault[c] | end x:fault[c]")

	p.feed("x", "o")
	p.feed("y", strings.Repeat("fo", 20*mostEnded))
	if all := p.Episodes(); len(all) != mostEnded || all[len(all)-1].Cause != Shift {
		t.Errorf("brief faults have pushed the shift out of %d episodes", len(all))
	}
}

func TestOnlyLastingFaultsAreIllHealth(t *testing.T) {
	for letters, want := range map[string]string{
		"offffoooooooooffo":           "",
		"offfffffffffffffffffffffffo": `"x": no reading has been answered since row 2, missing a | over`,
		"ozzzzzzzz":                   `"x": every reading has been a fault since row 2, frozen a`,
		"ofwwfwwfwwfwwfww":            `"x": no reading has been answered since row 2, missing a`,
		strings.Repeat("fffo", 50) + strings.Repeat("o", 32): `"x": half of the readings are faults, such as row 40, missing a | over`,
	} {
		p := newPlant()
		for _, letter := range letters {
			p.feed("x", string(letter), "a")
			p.feed("sound", "o")
		}
		if expect(t, p.health, want); (p.Problem() == "") != (want == "" || strings.HasSuffix(want, "over")) {
			t.Errorf("after %s the problem is %q", letters, p.Problem())
		}
	}
}

func TestRowsWithoutAGroupStopBeingAFault(t *testing.T) {
	p := newPlant()
	p.feed("", "fffff", "town")
	p.feed("x", "o")
	expect(t, p.health, "no reading has been answered since row 0, missing town | over")
	expect(t, p.events, "start :fault[town] | end :fault[town]")
}

// pause lets time pass, with the agent's checks.
func (p *plant) pause(length time.Duration) {
	for end := p.now.Add(length); p.now.Before(end); p.Check(Limits{}, p.row, p.now) {
		p.now = p.now.Add(min(end.Sub(p.now), max(time.Second, length/100)))
	}
}

func TestSilenceIsJudgedByTheUsualPace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		pause  func(i int) time.Duration
		within time.Duration
	}{
		"ten a second": {func(int) time.Duration { return 100 * time.Millisecond }, 6 * time.Second},
		"hourly":       {func(int) time.Duration { return time.Hour }, 5 * time.Hour},
		"at random":    {func(int) time.Duration { return time.Duration(random.ExpFloat64() * float64(time.Minute)) }, 30 * time.Minute},
		"in bursts": {func(i int) time.Duration {
			return map[bool]time.Duration{true: 10 * time.Minute, false: time.Millisecond}[i%100 == 99]
		}, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlant()
			send := func(n int) {
				for i := range n {
					p.pause(c.pause(i))
					p.Hear("mqtt", "", p.now)
				}
			}
			send(300)
			p.health = nil
			if send(2000); len(p.health) > 0 {
				t.Fatalf("a false alarm: %s", p.health[0])
			}
			// One long outage does not hide the next.
			p.pause(100 * c.within)
			p.Hear("mqtt", "", p.now)
			send(300)
			if p.pause(c.within); len(p.health) != 3 || !strings.Contains(p.Silence("mqtt"), "stale") {
				t.Errorf("got %q", p.health)
			}
		})
	}
}

func TestASilentDeviceIsStaleUntilItIsRetired(t *testing.T) {
	p := newPlant()
	p.Expect("mqtt", "")
	for i := range 9 * 24 {
		if p.pause(time.Hour); i == 1 {
			p.health = nil // the pace is learnt by now
		}
		p.Hear("mqtt", "x", p.now)
		if p.feed("x", "o"); i < 24 {
			p.Hear("mqtt", "y", p.now)
			p.feed("y", "s")
		} else if stale := strings.HasPrefix(p.Silence("mqtt"), `"y": stale`); i > 30 && i < 7*24 && !stale {
			t.Fatalf("after %d hours: %q", i, p.Silence("mqtt"))
		}
	}
	if p.Silence("mqtt") != "" || len(p.Series()) != 1 || p.Episodes()[0].End.IsZero() {
		t.Errorf("y is still remembered: %+v", p.Episodes())
	}
}

func TestSavedStateGoesOn(t *testing.T) {
	p := newPlant()
	p.feed("x", "sso", "a")
	p.feed("x", "sfffff", "b")
	for range 9 {
		p.pause(time.Second)
		p.Hear("mqtt", "x", p.now)
	}
	p.pause(time.Minute)
	present, past, err := p.Save()
	if err != nil {
		t.Fatal(err)
	}
	format1, err := os.ReadFile("testdata/format1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for _, state := range [][][]byte{{present, past}, bytes.SplitN(format1, []byte("\n"), 2)} {
		q := newPlant()
		if err := q.Restore(state[0], state[1]); err != nil || q.Problem() == "" || q.Silence("mqtt") == "" {
			t.Fatal(err, q.Problem())
		}
		q.row, q.now = p.row, p.now
		q.Hear("mqtt", "x", q.now)
		q.feed("x", "s", "c")
		expect(t, describe(q.Episodes()), "x:shift[b c] [c] 3 9 true | x:fault[b] [] 4 8 false | x:stale[] [] 9 9 false | x:shift[a] [] 0 1 false")
		if q.pause(6 * time.Second); !q.Episodes()[0].Start.Equal(p.Episodes()[0].Start) || q.Silence("mqtt") == "" {
			t.Error("the start of the shift, or the pace, was forgotten")
		}
		if q.Forget(q.now); q.Silence("mqtt") != "" || q.Episodes()[0].End.IsZero() {
			t.Error("trouble outlives the settings that it came with")
		}
	}
	for _, damaged := range []string{``, `{"format":2}`, `{"format":1,"series":[null]}`, `{"format":1,"series":[{"fault":{"channels":["a"]}}]}`} {
		if newPlant().Restore([]byte(damaged), past) == nil {
			t.Errorf("%s was taken", damaged)
		}
	}
}
