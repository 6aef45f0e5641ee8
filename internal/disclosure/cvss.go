package disclosure

import (
	"strings"

	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"

	"anvil/internal/failure"
	"anvil/internal/record"
)

// Score gives the base score of a CVSS 3.1 vector, or the score of a CVSS 4.0 one.
func Score(vector string) (float64, error) {
	refuse := func(err error) (float64, error) {
		return 0, failure.Input("%q is not a valid CVSS vector: %w", vector, err)
	}
	switch {
	case strings.HasPrefix(vector, "CVSS:3.1/"):
		v, err := cvss31.ParseVector(vector)
		if err != nil {
			return refuse(err)
		}
		return v.BaseScore(), nil
	case strings.HasPrefix(vector, "CVSS:4.0/"):
		v, err := cvss40.ParseVector(vector)
		if err != nil {
			return refuse(err)
		}
		return v.Score(), nil
	}
	return 0, failure.Input("%q is not a CVSS 3.1 or 4.0 vector", vector).Hint("one reads like CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H")
}

// Grade is the CVSS rating of a score, with info for none.
func Grade(score float64) record.Severity {
	grade := 0
	for _, from := range []float64{0.1, 4, 7, 9} {
		if score >= from {
			grade++
		}
	}
	return record.Severities[grade]
}
