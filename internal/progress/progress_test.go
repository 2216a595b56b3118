package progress

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestALogGetsSparseLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		m := New(&log, "solving", 250)
		for range 250 {
			time.Sleep(100 * time.Millisecond)
			m.Add(1)
		}
		m.Note("error 0.5")
		m.Done()
		want := regexp.MustCompile(`^solving: 100/250 in 10s\nsolving: 200/250 in 20s\nsolving: 250/250 in 25s, error 0.5\n$`)
		if !want.MatchString(log.String()) {
			t.Errorf("the log is %q", log.String())
		}
	})
}

func TestNoWriterIsSilent(t *testing.T) {
	m := New(nil, "solving", 1)
	m.Add(1)
	m.Note("unseen")
	m.Done()
	if m != nil {
		t.Error("a meter without a writer should be nil")
	}
}
