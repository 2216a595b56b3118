// Package post takes readings by HTTP POST.
package post

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/lines"
)

// Source is an http.Handler that takes readings while Read runs. A body is
// JSON or delimited text, and stands alone: a header holds for its body only.
type Source struct {
	token   string
	deliver atomic.Pointer[sensors.Deliver]
	ready   chan struct{}
}

// New returns a source. Unless token is empty, requests must carry it as
// "Authorization: Bearer TOKEN".
func New(token string) *Source { return &Source{token: token, ready: make(chan struct{})} }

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
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, table.MaxLine))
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
	if err := (*s.deliver.Load())(sensors.Batch{Messages: messages, Fresh: true}); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}
