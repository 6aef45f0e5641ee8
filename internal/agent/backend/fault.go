package backend

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"anvil/internal/agent"
	"anvil/internal/prose"
)

// ending stops a job.
type ending agent.Outcome

func (e *ending) Error() string { return e.Detail }

func end(how agent.Ending, detail string) error { return &ending{Ending: how, Detail: detail} }

type faultKind int

const (
	rejected    faultKind = iota // this request will never be taken
	limited                      // a rate limit or an overload
	broken                       // any other server error
	unreachable                  // no request was delivered
	cut                          // the reply started and never finished
	tooLong
	refusal
	badKey
	badModel
	noCredit
)

// fault is a request that brought no usable reply.
type fault struct {
	kind  faultKind
	words string
	after time.Duration // how long the provider asked us to wait
	begun bool          // the model had started, so there is something to pay for
}

func (f *fault) Error() string { return f.words }

// classify sorts a provider's error by its code where that is known, then by its status.
// Local servers have no codes, so a few phrases count too.
func classify(status int, code, words string) *fault {
	text := strings.ToLower(code + " " + words)
	has := func(marks ...string) bool {
		for _, mark := range marks {
			if strings.Contains(text, mark) {
				return true
			}
		}
		return false
	}
	f := &fault{words: words}
	if status != 0 && !has(strconv.Itoa(status)) {
		f.words = "HTTP " + strconv.Itoa(status) + ": " + words
	}
	switch {
	case has("cyber_policy", "bio_policy", "policy_violation", "content_filter", "invalid_prompt"):
		f.kind = refusal
	case status == http.StatusPaymentRequired || has("insufficient_quota", "billing_error", "spend_limit_exceeded", "credit balance", "billing details"):
		f.kind = noCredit
	case status == http.StatusUnauthorized || status == http.StatusForbidden || has("authentication_", "unauthorized"):
		f.kind = badKey
	case status == http.StatusNotFound || has("model_not_found"):
		f.kind = badModel
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status == 529 || has("rate_limit", "usage_limit", "overloaded"):
		f.kind = limited
	case status == http.StatusRequestEntityTooLarge || has("context_length", "context length", "context_window", "context window", "context size", "prompt is too long"):
		f.kind = tooLong
	case status >= 500 || status == http.StatusRequestTimeout || has("server_error", "api_error"):
		f.kind = broken
	}
	return f
}

// httpFault classifies an error response, and reads how long it asks us to wait.
func httpFault(r *http.Response, code, words string) *fault {
	f := classify(r.StatusCode, code, words)
	value := r.Header.Get("Retry-After")
	if wait, err := time.ParseDuration(value + "s"); err == nil {
		f.after = wait
	} else if date, err := http.ParseTime(value); err == nil {
		f.after = time.Until(date)
	}
	return f
}

// transportFault is for a request that ended with no word from the provider.
func transportFault(err error) *fault {
	if err == nil {
		return &fault{kind: cut, words: "the stream ended before the reply did"}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if op, ok := errors.AsType[*net.OpError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) || ok && op.Op != "read" && op.Op != "write" {
		return &fault{kind: unreachable, words: err.Error()}
	}
	return &fault{kind: cut, words: err.Error()}
}

// mask takes keys out of text. A placeholder for a local server is too short to be one, or to be told from a word.
func (b *backend) mask(text string) string {
	for _, secret := range b.secrets {
		if len(secret) >= 8 {
			text = strings.ReplaceAll(text, secret, "[key]")
		}
	}
	return text
}

// quote makes a provider's words fit for a terminal or a record: one line, bounded, with no key.
func (b *backend) quote(words string) string { return prose.Clip(prose.Line(b.mask(words)), 600) }
