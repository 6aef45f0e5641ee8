package agenttest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Key is the dummy API key that Profile sets.
const Key = "dummy-key-for-tests"

// Agents are the profiles that Config defines, one for each way of reaching a model.
var Agents = []string{"anthropic", "openai", "responses", "claude", "codex"}

// Model serves streamed Anthropic Messages, Chat Completions and Responses.
type Model struct {
	URL string

	t        testing.TB
	script   Script
	mu       sync.Mutex
	requests []Request
}

// Start serves a script until the test ends.
func Start(t testing.TB, script Script) *Model {
	m := &Model{t: t, script: script}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", m.handler(writeMessage))
	mux.Handle("POST /v1/chat/completions", m.handler(writeChat))
	mux.Handle("POST /v1/responses", m.handler(writeResponse))
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.URL = server.URL
	return m
}

// Config is a config.yaml that points each of Agents at the model. The CLIs are
// named by a path that exists only under Isolate, so that they cannot run outside it.
func (m *Model) Config() string {
	return fmt.Sprintf(`profiles:
  anthropic: {endpoint: "%[1]s", api_key: %[2]s}
  openai: {endpoint: "%[1]s/v1", api_key: %[2]s}
  responses: {backend: openai, dialect: responses, endpoint: "%[1]s/v1", api_key: %[2]s}
  claude: {endpoint: "%[1]s", api_key: %[2]s, command: %[3]q}
  codex: {endpoint: "%[1]s/v1", api_key: %[2]s, command: %[4]q}
`, m.URL, Key, Program("claude"), Program("codex"))
}

// Requests returns all that the model was sent.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Offered lists, in order, every tool that any request offered.
func (m *Model) Offered() (names []string) {
	for _, r := range m.Requests() {
		names = append(names, r.Tools...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m *Model) handler(write func(*stream, Request, Reply)) http.HandlerFunc {
	return func(w http.ResponseWriter, hr *http.Request) {
		body, err := io.ReadAll(hr.Body)
		if err != nil {
			return
		}
		request, err := parse(body)
		if err != nil {
			m.t.Errorf("a real provider would reject this request: %v\n%s", err, body)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		request.Path, request.Key = hr.URL.Path, cmp.Or(hr.Header.Get("X-Api-Key"), strings.TrimPrefix(hr.Header.Get("Authorization"), "Bearer "))
		reply := m.next(&request)
		if reply.Status != 0 {
			writeError(w, reply)
			return
		}
		reply.Usage = cmp.Or(reply.Usage, &DefaultUsage)
		w.Header().Set("Content-Type", "text/event-stream")
		write(&stream{w, hr}, request, reply)
	}
}

func (m *Model) next(r *Request) Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	r.Number = len(m.requests)
	m.requests = append(m.requests, *r)
	return m.script(*r)
}

func writeError(w http.ResponseWriter, r Reply) {
	kinds := map[int]string{401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}
	w.Header().Set("Content-Type", "application/json")
	if r.RetryAfter != "" {
		w.Header().Set("Retry-After", r.RetryAfter)
	}
	w.WriteHeader(r.Status)
	_, _ = io.WriteString(w, encode(object{"type": "error", "error": object{
		"type": cmp.Or(kinds[r.Status], "invalid_request_error"), "code": r.Code, "message": cmp.Or(r.Text, "scripted error"),
	}}))
}

type stream struct {
	w       http.ResponseWriter
	request *http.Request
}

func (s *stream) event(kind string, fields object) {
	fields["type"] = kind
	fmt.Fprintf(s.w, "event: %s\n", kind)
	s.data(encode(fields))
}

func (s *stream) data(text string) {
	fmt.Fprintf(s.w, "data: %s\n\n", text)
	_ = http.NewResponseController(s.w).Flush()
}

// breaks reports whether the reply goes no further than its start.
func (s *stream) breaks(r Reply) bool {
	if r.Stop == Hang {
		<-s.request.Context().Done()
	}
	return r.Stop == Cut || r.Stop == Hang
}
