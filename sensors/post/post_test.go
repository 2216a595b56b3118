package post

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/sensors"
)

// stalled is a body that sends most of a mebibyte, and then nothing.
type stalled struct {
	left  int
	taken *atomic.Int64
	until <-chan struct{}
}

func (s *stalled) Read(into []byte) (int, error) {
	if s.left == 0 {
		<-s.until
		return 0, io.ErrUnexpectedEOF
	}
	n := min(len(into), s.left)
	s.left -= n
	s.taken.Add(int64(n))
	return n, nil
}

func TestStalledUploadsHoldLittleAndBlockNoReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := New("")
		go func() { _ = source.Read(t.Context(), func(sensors.Batch) error { return nil }) }()
		post := func(body io.Reader) int {
			answer := httptest.NewRecorder()
			source.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/", body))
			return answer.Code
		}
		stalling, end := context.WithCancel(t.Context())
		var taken, turnedAway atomic.Int64
		for range 300 {
			go func() {
				if post(&stalled{1000 << 10, &taken, stalling.Done()}) == http.StatusServiceUnavailable {
					turnedAway.Add(1)
				}
			}()
		}
		synctest.Wait()
		if code := post(strings.NewReader(`{"a":1}`)); code != http.StatusAccepted || taken.Load() > 16<<20 {
			t.Errorf("a reading got %d, with %d bytes held", code, taken.Load())
		}
		time.Sleep(time.Minute)
		end()
		if code := post(strings.NewReader(strings.Repeat("1,2\n", 100_000))); code != http.StatusAccepted || turnedAway.Load() != 300-mostLarge {
			t.Errorf("afterwards a large body got %d, and %d were turned away", code, turnedAway.Load())
		}
	})
}
