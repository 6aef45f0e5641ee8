package bisect

import (
	"context"
	"slices"
)

// mostTagsTested bounds the releases that get a build of their own.
const mostTagsTested = 16

// releases sorts the tags that may have the fault. One between two commits that were seen to have
// it is affected. Any other is tested, since a maintenance branch may carry a copy of the fix.
func (s *search) releases(ctx context.Context, since, until end) (affected, uncertain []string, err error) {
	var earliest, fixed string
	if !since.open {
		earliest = since.commits[0]
	}
	if n := len(until.commits); n > 0 {
		fixed = until.commits[n-1]
	}
	tags, err := s.history.Tags(earliest, fixed)
	if err != nil {
		return nil, nil, err
	}
	introduced := since.commits[len(since.commits)-1]
	after, err := s.history.Tags(introduced, fixed)
	if err != nil {
		return nil, nil, err
	}
	between, err := s.history.Between(introduced, until.faulty)
	if err != nil {
		return nil, nil, err
	}
	faulty := map[string]bool{introduced: true}
	for _, c := range between {
		faulty[c.Hash] = true
	}
	tested := 0
	for _, tag := range slices.Backward(tags) {
		commit, err := s.history.Resolve("refs/tags/" + tag)
		if err != nil {
			return nil, nil, err
		}
		answer, known := s.answers[commit]
		switch later := slices.Contains(after, tag); {
		case later && faulty[commit] && answer != Clean:
			answer = Faulty
		case !later && since.open: // the search has already found nothing to test back there
		case !known && tested < mostTagsTested:
			answer, tested = s.test(ctx, commit), tested+1
		}
		if answer == Faulty {
			affected = append(affected, tag)
		} else if answer != Clean {
			uncertain = append(uncertain, tag)
		}
	}
	return reversed(affected), reversed(uncertain), nil
}
