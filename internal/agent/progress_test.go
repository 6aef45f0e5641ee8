package agent

import (
	"fmt"
	"strings"
	"testing"
)

func TestProgress(t *testing.T) {
	type call struct {
		args, result string
		failed       bool
	}
	for name, c := range map[string]struct {
		next  func(i int) call
		cutAt int // 0 for never
	}{
		"the same call":          {func(int) call { return call{`{}`, "x", false} }, 5},
		"respaced":               {func(i int) call { return call{`{"a":` + strings.Repeat(" ", i) + `1}`, "x", false} }, 5},
		"two by turns":           {func(i int) call { return call{fmt.Sprint(i % 2), "x", false} }, 9},
		"a long cycle":           {func(i int) call { return call{fmt.Sprint(i % 30), "x", false} }, 45},
		"ever new failures":      {func(i int) call { return call{fmt.Sprint(i), "no", true} }, 15},
		"a result that changes":  {func(i int) call { return call{`{}`, fmt.Sprint(i), false} }, 0},
		"a glance now and again": {func(i int) call { return call{fmt.Sprint(i * min(i%8, 1)), "x", false} }, 0},
	} {
		var p Progress
		got := 0
		for i := 0; i < 200 && got == 0; i++ {
			next := c.next(i)
			if _, loop := p.Observe("tool", []byte(next.args), next.result, next.failed); loop != "" {
				got = i + 1
			}
		}
		if got != c.cutAt {
			t.Errorf("%s: cut off at call %d, want %d", name, got, c.cutAt)
		}
	}
}
