package backend

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/responses"

	"anvil/internal/agent"
	"anvil/internal/config"
)

const openAIEndpoint = "https://api.openai.com/v1"

// newOpenAI makes services, and no client: a client would add whatever credentials the environment holds.
func newOpenAI(b *backend) dialect {
	endpoint := strings.TrimSuffix(cmp.Or(b.Endpoint, openAIEndpoint), "/")
	options := []option.RequestOption{
		option.WithBaseURL(endpoint), option.WithHTTPClient(noRedirects()), option.WithMaxRetries(0), option.WithMiddleware(asFault),
	}
	if b.APIKey != "" {
		options = append(options, option.WithAPIKey(b.APIKey))
	}
	own := endpoint == openAIEndpoint
	if b.Dialect == config.Responses || b.Dialect == "" && own {
		return &responsesAPI{responses.NewResponseService(options...)}
	}
	return &chat{openai.NewChatCompletionService(options...), own}
}

// asFault reads error responses before the SDK does, which knows only OpenAI's own shape of them.
func asFault(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	r, err := next(request)
	if err != nil || r.StatusCode < http.StatusMultipleChoices {
		return r, err
	}
	defer r.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<16))
	code, words := errorIn(body)
	return nil, httpFault(r, code, words)
}

func errorIn(body []byte) (code, words string) {
	var shape struct {
		Error struct {
			Code          json.RawMessage // some servers send a number
			Type, Message string
		}
	}
	_ = json.Unmarshal(body, &shape)
	return string(shape.Error.Code) + " " + shape.Error.Type, cmp.Or(shape.Error.Message, string(body))
}

// openAIFault explains a stream that ended without a finished reply.
func openAIFault(err error) *fault {
	if f, ok := errors.AsType[*fault](err); ok {
		return f
	}
	if e, ok := errors.AsType[*ssestream.StreamError](err); ok {
		return streamFault(errorIn(e.Event.Data))
	}
	return transportFault(err)
}

func streamFault(code, words string) *fault {
	f := classify(0, code, words)
	f.begun = f.kind == broken || f.kind == rejected || f.kind == refusal
	return f
}

func parameters(t agent.Tool) (schema openai.FunctionParameters) {
	_ = json.Unmarshal(t.Schema, &schema)
	return schema
}
