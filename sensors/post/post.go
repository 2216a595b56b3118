// Package post takes readings by HTTP POST.
package post

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/lines"
)

const (
	// Bodies over smallBody are read mostLarge at a time, which bounds memory
	// and leaves the way open for single readings.
	smallBody = 16 << 10
	mostLarge = 8
	// stall is how long a body may make no progress, or wait for its turn.
	stall = 10 * time.Second
)

var errBusy = errors.New("too many large bodies are under way")

// Source is an http.Handler that takes readings while Read runs. A body is
// JSON or delimited text, and stands alone: a header holds for its body only.
type Source struct {
	token   string
	deliver atomic.Pointer[sensors.Deliver]
	ready   chan struct{}
	large   chan struct{} // holds one for each large body in memory
}

// New returns a source. Unless token is empty, requests must carry it as
// "Authorization: Bearer TOKEN".
func New(token string) *Source {
	return &Source{token: token, ready: make(chan struct{}), large: make(chan struct{}, mostLarge)}
}

// Read implements sensors.Source.
func (s *Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	if s.deliver.Swap(&deliver) == nil {
		close(s.ready)
	}
	if err := deliver(sensors.Batch{}); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

// A web page that someone opens on the device must not be able to send readings.
var sameOrigin = http.NewCrossOriginProtection()

func (s *Source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "send readings with POST", http.StatusMethodNotAllowed)
	case s.token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1:
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "send this source's token, as the header Authorization: Bearer TOKEN", http.StatusUnauthorized)
	case sameOrigin.Check(r) != nil:
		http.Error(w, "readings are not taken from other sites' pages", http.StatusForbidden)
	default:
		s.take(w, r)
	}
}

func (s *Source) take(w http.ResponseWriter, r *http.Request) {
	upload := progress{http.MaxBytesReader(w, r.Body, table.MaxLine), http.NewResponseController(w), time.Now().Add(time.Minute)}
	body, err := io.ReadAll(io.LimitReader(upload, smallBody))
	if len(body) == smallBody {
		select {
		case s.large <- struct{}{}:
			defer func() { <-s.large }()
		case <-time.After(stall):
			unavailable(w, errBusy)
			return
		}
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), upload))
	}
	if err == nil {
		_ = upload.control.SetReadDeadline(time.Time{}) // else it would cut short the wait below
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the body is "+table.ErrLongLine.Error()+": send it in parts", http.StatusRequestEntityTooLarge)
		return
	}
	messages := lines.Split(nil, body)
	if err != nil || len(messages) == 0 {
		http.Error(w, "the body is empty or cut short: send a JSON object, or lines of them, or CSV with a header", http.StatusBadRequest)
		return
	}
	select {
	case <-s.ready:
	case <-r.Context().Done():
		return
	}
	var refusal error
	code := http.StatusAccepted
	refuse := func(why error, wholly bool) {
		if refusal = why; wholly {
			code = http.StatusUnprocessableEntity
		}
	}
	if err := (*s.deliver.Load())(sensors.Batch{Messages: messages, Fresh: true, Refuse: refuse}); err != nil {
		unavailable(w, err)
		return
	}
	if refusal != nil {
		http.Error(w, "a label was refused: "+refusal.Error(), code)
		return
	}
	w.WriteHeader(code)
}

func unavailable(w http.ResponseWriter, cause error) {
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Connection", "close")
	http.Error(w, cause.Error()+": send these readings again later", http.StatusServiceUnavailable)
}

// progress is a body that fails when it stalls, or at its end time.
type progress struct {
	io.Reader
	control *http.ResponseController
	end     time.Time
}

func (p progress) Read(into []byte) (int, error) {
	_ = p.control.SetReadDeadline(time.Now().Add(min(stall, time.Until(p.end)))) // not every server has deadlines
	return p.Reader.Read(into)
}
