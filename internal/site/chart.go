package site

import (
	"maps"
	"slices"
	"time"
)

const secondsInDay = 24 * 60 * 60

func dayOf(t time.Time) int64 { return t.Truncate(secondsInDay*time.Second).Unix() / secondsInDay }

func dateOf(day int64) string { return time.Unix(day*secondsInDay, 0).UTC().Format("2 Jan 2006") }

// amount is a quantity, and the part of it that is firm: backed by receipts, or not an estimate.
type amount struct{ All, Firm float64 }

func (a amount) plus(n float64, firm bool) amount {
	if a.All += n; firm {
		a.Firm += n
	}
	return a
}

type chart struct {
	Top, From, To, Summary string
	Bars                   []bar
}

type bar struct{ Label, X, Width, AllTop, All, FirmTop, Firm string }

const (
	fewestBars = 14
	mostBars   = 40
)

// chartOf draws amounts by day, putting as many days in a bar as it takes to fit. It is nil if they add up to nothing.
func chartOf(byDay map[int64]amount, spell func(float64) string) *chart {
	days := slices.Sorted(maps.Keys(byDay))
	if len(days) == 0 {
		return nil
	}
	last := days[len(days)-1]
	each := (last-days[0])/mostBars + 1
	sums := make([]amount, max((last-days[0])/each+1, fewestBars))
	first := last + 1 - each*int64(len(sums))
	var top, total float64
	for _, day := range days {
		sum := &sums[(day-first)/each]
		sum.All, sum.Firm = sum.All+byDay[day].All, sum.Firm+byDay[day].Firm
		top, total = max(top, sum.All), total+byDay[day].All
	}
	if top == 0 {
		return nil
	}
	c := &chart{Top: spell(top), From: dateOf(first), To: dateOf(last)}
	c.Summary = spell(total) + " from " + c.From + " to " + c.To
	width := 1 / float64(len(sums))
	for i, sum := range sums {
		if sum.All == 0 {
			continue
		}
		period := dateOf(first + each*int64(i))
		if each > 1 {
			period += " to " + dateOf(first+each*int64(i+1)-1)
		}
		c.Bars = append(c.Bars, bar{
			period + ": " + spell(sum.All), length((float64(i) + 0.12) * width), length(0.76 * width),
			length(1 - sum.All/top), length(sum.All / top), length(1 - sum.Firm/top), length(sum.Firm / top),
		})
	}
	return c
}
