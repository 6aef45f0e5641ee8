package site

import (
	"slices"
	"time"

	"anvil/internal/audit"
	"anvil/internal/disclosure"
	"anvil/internal/prose"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/review"
)

const (
	mostNeeds   = 6
	mostOfNight = 10
	mostNext    = 3
	// nearDeadline is how many days ahead a report's deadline needs the person.
	nearDeadline = 14
)

type overview struct {
	Audit        audit.Report
	Open, Grave  int
	Covered      string
	Spend        record.Spend
	Needs        []need
	MoreNeeds    int
	Funnel       []stage
	Night        night
	Filed, Spent *chart
	Next         []rank.Row
}

type need struct{ Kind, Subject, Why, Href string }

type stage struct {
	Rung          record.Rung
	Here, Reached int
	Share         string
}

// night is the research sessions that started within a day of the newest.
type night struct {
	sessionList
	End      time.Time
	Past     bool // it was before yesterday
	Findings int
	Spend    record.Spend
}

func addSpend(total *record.Spend, s record.Spend) {
	total.Seconds, total.USD, total.Estimated = total.Seconds+s.Seconds, total.USD+s.USD, total.Estimated || s.Estimated
}

func (a *across) overview(report audit.Report, shared []review.Change) overview {
	v := overview{Audit: report, Next: a.ranking[:min(len(a.ranking), mostNext)]}
	all, rungs, filed := lines{}, map[record.Rung]int{}, map[int64]amount{}
	for _, s := range a.targets {
		v.Open, v.Grave = v.Open+s.Open, v.Grave+s.Grave
		for state, n := range s.Lines {
			all[state] += n
		}
		for r, n := range s.Rungs {
			rungs[r] += n
		}
		for day, n := range s.Filed {
			filed[day] = amount{filed[day].All + n.All, filed[day].Firm + n.Firm}
		}
	}
	v.Covered, v.Funnel = percent(all.Covered()), funnel(rungs)
	v.Filed = chartOf(filed, func(n float64) string { return prose.Count(int(n), "finding") })
	v.Needs, v.MoreNeeds = a.needs(shared)

	usd, seconds, tonight := map[int64]amount{}, map[int64]amount{}, 0
	for _, s := range a.sessions {
		addSpend(&v.Spend, s.Spend)
		day := dayOf(s.Started)
		usd[day], seconds[day] = usd[day].plus(s.Spend.USD, !s.Spend.Estimated), seconds[day].plus(float64(s.Spend.Seconds), true)
		if v.Night.End = a.sessions[0].Started; v.Night.End.Sub(s.Started) < 24*time.Hour {
			addSpend(&v.Night.Spend, s.Spend)
			tonight, v.Night.Findings = tonight+1, v.Night.Findings+s.Findings
		}
	}
	v.Night.sessionList = newest(a.sessions[:tonight], mostOfNight)
	v.Night.Past = tonight > 0 && dayOf(v.Night.End) < dayOf(a.desk.Today.Time())-1
	if v.Spent = chartOf(usd, dollars); v.Spent == nil {
		v.Spent = chartOf(seconds, func(n float64) string { return span(int(n)) })
	}
	return v
}

func funnel(rungs map[record.Rung]int) []stage {
	stages, reached := make([]stage, len(record.Ladder)), 0
	for i, r := range slices.Backward(record.Ladder) {
		reached += rungs[r]
		stages[i] = stage{Rung: r, Here: rungs[r], Reached: reached}
	}
	for i := range stages {
		stages[i].Share = length(ratio(stages[i].Reached, reached))
	}
	return stages
}

// needs lists what waits for the person: deadlines, changes to the rules, then the review's own queue.
func (a *across) needs(shared []review.Change) (shown []need, more int) {
	var all []need
	for _, item := range a.desk.Items {
		if item.DaysLeft != nil && *item.DaysLeft <= nearDeadline {
			kind := "due"
			if item.State == disclosure.Overdue {
				kind = string(item.State)
			}
			all = append(all, need{kind, item.Title, item.Sentence, targetFolder(item.Target) + "/" + item.ID + ".html"})
		}
	}
	if len(shared) > 0 {
		all = append(all, need{"uncommitted", prose.Count(len(shared), "change") + " to the signers, the catalogue or the methodology", "`anvil review`", "methodology.html"})
	}
	var queue review.Report
	var uncommitted []string
	for _, s := range a.targets {
		queue.Targets, more = append(queue.Targets, review.Target{Waiting: s.Waiting}), more+s.AllWaiting-len(s.Waiting)
		if s.Uncommitted > 0 {
			uncommitted = append(uncommitted, s.Name)
		}
	}
	if len(uncommitted) > 0 {
		all = append(all, need{"uncommitted", "Work on " + prose.Few(uncommitted, 4), "`anvil review`", "sessions.html"})
	}
	for _, item := range queue.Items() {
		n := need{string(item.Kind), item.Title, "`" + item.Command + "`", targetFolder(item.Target) + "/index.html"}
		if item.Finding != "" {
			n.Href = targetFolder(item.Target) + "/" + item.Finding + ".html"
		}
		if item.Kind == review.Fixed {
			n.Kind = "looks-fixed"
		}
		all = append(all, n)
	}
	return all[:min(len(all), mostNeeds)], more + max(len(all)-mostNeeds, 0)
}
