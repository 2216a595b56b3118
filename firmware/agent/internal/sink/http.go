package sink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/dial"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/version"
)

const (
	// A request holds at most this many lines, and stops growing at this many bytes.
	mostLines, mostBytes = 5000, 256 << 10
	// requestPatience bounds one request.
	requestPatience = 30 * time.Second
	// mostDoubts is how many records in a row a server may refuse before the fault is taken to be the settings'.
	mostDoubts = 8
)

// Format turns JSON Lines into the body of a request.
type Format struct {
	contentType string
	mostLines   int
	encode      func(lines []byte) ([]byte, error)
}

// The formats.
var (
	// JSONArray sends records together.
	JSONArray = Format{"application/json", mostLines, func(lines []byte) ([]byte, error) {
		body := append([]byte{'['}, bytes.ReplaceAll(lines, []byte{'\n'}, []byte{','})...)
		body[len(body)-1] = ']'
		return body, nil
	}}
	// JSONObject sends each by itself, as webhooks expect.
	JSONObject = Format{"application/json", 1, func(lines []byte) ([]byte, error) { return bytes.Clone(lines), nil }}
	// LineProtocol is InfluxDB's.
	LineProtocol = Format{"text/plain; charset=utf-8", mostLines, lineProtocol}
)

// HTTP posts records to a URL.
type HTTP struct {
	URL     *url.URL
	Format  Format
	Headers map[string]string
	mqtt.Credentials
	// Token returns a bearer token, or nothing. Like the credentials, it is read for each new connection.
	Token func() (string, error)

	client *http.Client
	header http.Header
	// done counts the bytes of the current lines that need not be sent again, of which refused were set aside.
	done    int
	refused Refused
	// trust counts down the refusals that are still believed to be about their records.
	trust int
}

// rejection is an answer that may blame the request's content.
type rejection struct {
	error
	// certain says that it does, rather than perhaps the URL or the format.
	certain bool
}

// Send implements Sink. It halves a request that is rejected, down to the records at fault.
func (s *HTTP) Send(ctx context.Context, lines []byte) error {
	if len(lines) == 0 {
		return s.try(ctx)
	}
	// Doubted lines are given up only once the server has shown that it takes others.
	var doubted Refused
	doubts := 0
	for at, size := s.done, s.Format.mostLines; at < len(lines); {
		part, count := firstLines(lines[at:], size)
		err := s.post(ctx, part)
		rejected, isRejection := errors.AsType[rejection](err)
		switch {
		case err == nil:
			size, doubts, s.trust = min(2*size, s.Format.mostLines), 0, mostDoubts
		case !isRejection:
			s.Close()
			return err
		case count > 1:
			size = count / 2
			continue
		default:
			if doubted = (Refused{append(doubted.Lines, part...), err}); !rejected.certain {
				doubts++
			}
		}
		if at += len(part); doubts > s.trust && (doubts > mostDoubts || at == len(lines)) {
			s.Close()
			return doubted.Why
		} else if doubts == 0 || at == len(lines) {
			s.refused = Refused{append(s.refused.Lines, doubted.Lines...), cmp.Or(doubted.Why, s.refused.Why)}
			s.done, s.trust, doubted = at, s.trust-doubts, Refused{}
		}
	}
	refused := s.refused
	if s.done, s.refused = 0, (Refused{}); len(refused.Lines) > 0 {
		return &refused
	}
	return nil
}

func firstLines(lines []byte, most int) (part []byte, count int) {
	size := 0
	for line := range bytes.Lines(lines) {
		if size, count = size+len(line), count+1; count == most || size >= mostBytes {
			break
		}
	}
	return lines[:size], count
}

// open reads the certificates and secrets.
func (s *HTTP) open() error {
	if s.client != nil {
		return nil
	}
	secure, tlsErr := s.TLSConfig()
	password, passwordErr := s.ReadPassword()
	token, tokenErr := s.Token()
	if err := cmp.Or(tlsErr, passwordErr, tokenErr); err != nil {
		return err
	}
	request := http.Request{Header: http.Header{"Content-Type": {s.Format.contentType}, "User-Agent": {"holdfastd/" + version.String()}}}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	} else if s.Username != "" {
		request.SetBasicAuth(s.Username, password)
	}
	for name, value := range s.Headers {
		request.Header.Set(name, value)
	}
	s.header, s.client = request.Header, &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dial.Context, TLSClientConfig: secure, IdleConnTimeout: time.Minute},
		Timeout:   requestPatience,
		// Following one would turn the POST into a GET, or hand the headers to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return nil
}

// try only connects, since any request might set something off.
func (s *HTTP) try(ctx context.Context) error {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: s.URL})
	if err = cmp.Or(err, s.open()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	next := cmp.Or(proxy, s.URL)
	conn, err := dial.Context(ctx, "tcp", net.JoinHostPort(next.Hostname(), cmp.Or(next.Port(), next.Scheme)))
	if err != nil {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	return conn.Close()
}

// aboutPoints matches what InfluxDB says of points that it will never take.
var aboutPoints = regexp.MustCompile(`partial write|field type conflict|retention p`)

func (s *HTTP) post(ctx context.Context, lines []byte) error {
	body, err := s.Format.encode(lines)
	if err != nil {
		return rejection{err, true}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL.String(), bytes.NewReader(body))
	if err = cmp.Or(err, s.open()); err != nil {
		return err
	}
	request.Header, request.Host = s.header.Clone(), s.header.Get("Host")
	response, err := s.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the server: %w", failed.Err) // without the URL, which may hold a secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status is what counts
	code := response.StatusCode
	if code/100 == 2 {
		return nil
	}
	err = fmt.Errorf("the server answers %d %s", code, http.StatusText(code))
	switch {
	case code/100 == 3:
		return fmt.Errorf("%w: give the URL that it redirects to", err)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("%w: check the token, password or headers", err)
	case code/100 == 4 && len(said) > 0 && !bytes.HasPrefix(said, []byte("<")):
		err = fmt.Errorf("%w: %.200q", err, s.withoutSecrets(strings.TrimSpace(string(said))))
	}
	if tooLarge := code == http.StatusRequestEntityTooLarge; tooLarge || code == http.StatusBadRequest || code == http.StatusUnprocessableEntity {
		return rejection{err, tooLarge || aboutPoints.Match(said)}
	}
	return err
}

// withoutSecrets takes out of a server's words what it may repeat of the request.
func (s *HTTP) withoutSecrets(said string) string {
	secrets := []string{s.URL.RawQuery, s.header.Get("Authorization")}
	for _, value := range s.Headers {
		secrets = append(secrets, value)
	}
	for _, secret := range secrets {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "...")
		}
	}
	return said
}

// Close implements Sink.
func (s *HTTP) Close() {
	if s.client != nil {
		s.client.CloseIdleConnections()
		s.client = nil
	}
}
