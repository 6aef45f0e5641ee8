package backend

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"regexp"

	"anvil/internal/agent"
	"anvil/internal/config"
)

//go:embed prices.json
var listPrices []byte

// usage is the tokens of one request. No token is counted twice.
type usage struct {
	input, cached, cacheWrite, hourCacheWrite, output int64
}

// inclusiveUsage reads OpenAI's counts, in which input includes what was read from or written to the cache.
func inclusiveUsage(input, cached, cacheWrite, output int64) usage {
	return usage{input: input - cached - cacheWrite, cached: cached, cacheWrite: cacheWrite, output: output}
}

// price is in dollars per million tokens.
type price struct {
	input, cached, cacheWrite, output float64
	guessed                           bool
}

// priceOf takes the profile's price, or else the model's list price, or else a rate above all of those.
func priceOf(model string, stated *config.Price) price {
	if stated == nil {
		var list map[string]*config.Price
		if err := json.Unmarshal(listPrices, &list); err != nil {
			panic(err)
		}
		stated = list[regexp.MustCompile(`-\d{4}-?\d\d-?\d\d$`).ReplaceAllString(model, "")]
	}
	if stated == nil {
		return price{input: 15, cached: 1.5, cacheWrite: 18.75, output: 75, guessed: true}
	}
	return price{
		input: *stated.Input, cached: *cmp.Or(stated.Cached, stated.Input),
		cacheWrite: *cmp.Or(stated.CacheWrite, new(*stated.Input*1.25)), output: *stated.Output,
	}
}

// of prices one turn. A count from the wire is bounded, so that none can give money back or overflow.
func (p price) of(u usage) agent.Spend {
	for _, n := range []*int64{&u.input, &u.cached, &u.cacheWrite, &u.hourCacheWrite, &u.output} {
		*n = min(max(*n, 0), 1<<40)
	}
	return agent.Spend{
		USD: (float64(u.input)*p.input + float64(u.cached)*p.cached + float64(u.cacheWrite)*p.cacheWrite +
			float64(u.hourCacheWrite)*2*p.input + float64(u.output)*p.output) / 1e6,
		InputTokens: u.input + u.cacheWrite + u.hourCacheWrite, CachedTokens: u.cached, OutputTokens: u.output,
		Turns: 1, Estimated: p.guessed,
	}
}

// tokensIn errs on the high side for source code.
func tokensIn(bytes int) int64 { return int64(bytes+2) / 3 }
