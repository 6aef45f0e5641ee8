package fuzz

import (
	"bytes"
	"strings"
	"testing"
)

func TestEngineLogFollowsSplitLines(t *testing.T) {
	log := &engineLog{edges: 10}
	for chunk := range strings.SplitSeq("#2\tINITED cov: 9 ft: 3\n#90\tNEW    cov: 1|2 ft: 4\n#128\tpulse  cov: 12\nstat::number_of_exec|uted_units: 300\n", "|") {
		_, _ = log.Write([]byte(chunk))
	}
	if !log.inited || log.edges != 12 || log.executions != 300 || log.grewAt.IsZero() {
		t.Errorf("%+v", log)
	}
}

func TestStretchedRepeatsWhatNests(t *testing.T) {
	got := stretched([][]byte{[]byte("plain"), []byte(`k={"a":{"a":1}}`), []byte("x=[[[1]")})
	if len(got) != 3 || !bytes.HasPrefix(got[0], []byte("x=[[[[[[[[")) || len(got[0]) < stretchedSize || !bytes.HasPrefix(got[2], []byte(`k={"a":{"a":{"a":{"a":`)) {
		t.Errorf("%.20q", got)
	}
}

func TestOnlySoundDictionaryLinesPass(t *testing.T) {
	got := dictionaryEntry.FindAllStringSubmatch("# note\nkw1=\"ab\\x00\"\r\n\"bad\\q\"\nunquoted\n\"\"\n \"q\\\"\" \n", -1)
	if len(got) != 2 || got[0][1] != `"ab\x00"` || got[1][1] != `"q\""` {
		t.Errorf("%q", got)
	}
}
