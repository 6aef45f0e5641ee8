package backend

import (
	"cmp"
	"context"
	"time"

	"anvil/internal/agent"
)

// mend returns nil if the request that met f is to be made again.
func (j *job) mend(ctx context.Context, f *fault) error {
	switch f.kind {
	case refusal:
		return end(agent.Refused, cmp.Or(f.words, "the provider gave no reason"))
	case tooLong:
		return end(agent.ContextFull, f.words)
	case rejected:
		return end(agent.Failed, f.words)
	case badKey:
		return j.blocked("the key or login was not accepted: %s", f.words).Hint("check the profile's api_key in %s; with none, and no endpoint of its own, it uses %s or the CLI's login", j.configFile, j.vendor.keyVariable)
	case badModel:
		return j.blocked("the model or endpoint was not found: %s", f.words).Hint("set model and endpoint under profiles.%s in %s", j.Profile.Name, j.configFile)
	case noCredit:
		return j.blocked("the account has no credit: %s", f.words).Hint("see the provider's billing page")
	}

	j.mu.Lock()
	if f.kind != limited && (f.kind != unreachable || !j.answered.Load()) {
		j.strikes++
	}
	wait, spent := max(f.after, min(firstBackoff<<min(j.pauses, 20), mostBackoff)), j.strikes >= mostTries
	j.pauses++
	j.mu.Unlock()
	switch {
	case spent && f.kind == unreachable:
		return j.blocked("the endpoint cannot be reached: %s", f.words).Hint("check the network, and the endpoint in %s", j.configFile)
	case spent:
		return end(agent.Failed, f.words)
	case f.kind == cut:
		j.Note("%s: %s; trying again", j.Name(), j.quote(f.words))
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	default:
		j.pause(wait, f.words)
	}
	return nil
}

// pause holds back every worker.
func (j *job) pause(wait time.Duration, why string) {
	j.mu.Lock()
	j.lastFault = why
	j.mu.Unlock()
	j.Account.Pause(time.Now().Add(wait))
	j.Note("%s: %s; pausing for %s", j.Name(), j.quote(why), wait.Round(100*time.Millisecond))
}
