package disclosure

import (
	"fmt"

	"anvil/internal/record"
)

// CheckDates reports each date of a report that is out of order. Publication may come before a
// fix, since a deadline can pass without one.
func CheckDates(r record.Report, problem func(field, format string, args ...any)) {
	afterSending := func(field string, date record.Date) {
		switch {
		case date == "":
		case r.Reported == "":
			problem(field, "is %s, but the report has not been sent", date)
		case date < r.Reported:
			problem(field, "%s is before the report was sent, on %s", date, r.Reported)
		}
	}
	afterSending("due", r.Due)
	afterSending("fixed", r.Fixed)
	afterSending("published", r.Published)
	for i, e := range r.Timeline {
		at := fmt.Sprintf("timeline/%d/", i)
		if i > 0 && e.Date < r.Timeline[i-1].Date {
			problem(at+"date", "%s is before the event above it, on %s", e.Date, r.Timeline[i-1].Date)
		}
		if date := milestone(&r, e.Kind); date != nil && *date == "" {
			problem(at+"kind", "the timeline says %s, but the report has no such date", e.Kind)
		} else if e.Kind != record.EventNote && e.Kind != record.EventFixed && e.Kind != record.EventPublished {
			afterSending(at+"date", e.Date)
		}
		if e.Kind == record.EventExtension && e.Due == "" {
			problem(at+"kind", "an extension names its new deadline in due")
		}
	}
}

// milestone returns the date that an event of this kind sets, if it sets one.
func milestone(r *record.Report, kind record.EventKind) *record.Date {
	return map[record.EventKind]*record.Date{record.EventSent: &r.Reported, record.EventFixed: &r.Fixed, record.EventPublished: &r.Published}[kind]
}
