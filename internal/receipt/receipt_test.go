package receipt_test

import (
	"crypto/ed25519"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"anvil/internal/config"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

var key = ed25519.NewKeyFromSeed([]byte("a key that signs only test data."))

// golden was sealed by the first version. It is never rewritten: users hold receipts like it.
func golden(t *testing.T, save func(string) string) *record.Doc[record.Receipt] {
	t.Helper()
	text, err := os.ReadFile("testdata/v1.md")
	if err != nil {
		t.Fatal(err)
	}
	doc, problems := record.Parse[record.Receipt]("v1.md", []byte(save(string(text))))
	if problems != nil {
		t.Fatal(problems)
	}
	return doc
}

func asItIs(text string) string { return text }

func TestASealOutlivesVersionsAndEditors(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"as it is":         asItIs,
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":              func(s string) string { return "\uFEFF" + s },
		"no final newline": strings.TrimSpace,
		"blank lines":      func(s string) string { return s + "\n \n" },
		"keys reordered": func(s string) string {
			return strings.Replace(s, "hits: 9\nruns: 10\n", "runs: 10\nhits: 9 # of ten\n", 1)
		},
		"trailing spaces": func(s string) string { return strings.Replace(s, "T0\n", "T0  \n", 1) },
	} {
		if !receipt.Intact(golden(t, save)) {
			t.Errorf("%s: the seal is broken", name)
		}
	}
}

// leaves visits every value in a receipt that holds no others.
func leaves(v reflect.Value, path string, visit func(string, reflect.Value)) {
	switch {
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() {
			leaves(v.Field(i), path+"."+v.Type().Field(i).Name, visit)
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			leaves(v.Index(i), path+"[]", visit)
		}
		fallthrough
	default:
		visit(path, v)
	}
}

func TestAnyChangeBreaksTheSeal(t *testing.T) {
	random, doc := rand.New(rand.NewPCG(1, 2)), golden(t, asItIs)
	mutate := func(s string) string {
		at := random.IntN(len(s) + 1)
		return s[:at] + string(rune('a'+random.IntN(26))) + s[at:]
	}
	for range 10 {
		leaves(reflect.ValueOf(&doc.Value).Elem(), "", func(path string, v reflect.Value) {
			was := reflect.ValueOf(v.Interface())
			switch v.Kind() {
			case reflect.String:
				v.SetString(mutate(v.String()))
			case reflect.Int:
				v.SetInt(v.Int() + 1 + random.Int64N(100))
			case reflect.Bool:
				v.SetBool(!v.Bool())
			case reflect.Slice:
				v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			default:
				v.Set(reflect.ValueOf(doc.Value.Time.Add(time.Duration(1+random.IntN(1000)) * time.Millisecond)))
			}
			if receipt.Intact(doc) {
				t.Errorf("%s changed from %v to %v, and the seal held", path, was, v)
			}
			v.Set(was)
		})
	}
	body := doc.Body
	for range 200 {
		if doc.Body = mutate(body); receipt.Intact(doc) {
			t.Errorf("the seal held for the body %q", doc.Body)
		}
	}
	if doc.Body = body; !receipt.Intact(doc) {
		t.Error("the seal is broken with every change undone")
	}
}

func TestLedger(t *testing.T) {
	f := record.Finding{ID: "pack-00000001", Target: "pack", Driver: "driver.c", Input: "input"}
	dir := workspace.FindingDir(f.Target, f.ID)
	reader := workspace.Reader{FS: fstest.MapFS{dir + "/driver.c": {Data: []byte("d")}, dir + "/input": {Data: []byte("i")}}}
	ran := func(rung record.Rung, outcome record.Outcome, hits, runs int, source string) record.Receipt {
		hashes := record.Hashes{Source: source, Driver: receipt.Hash([]byte("d")), Input: receipt.Hash([]byte("i"))}
		return record.Receipt{ID: "r", Finding: f.ID, Check: record.Check(rung), Outcome: outcome, Hits: hits, Runs: runs, Hashes: hashes}
	}
	held := func(rung record.Rung) record.Receipt { return ran(rung, record.Held, 10, 10, "old") }
	waiver := func(rung record.Rung) record.Receipt {
		r := ran(record.Rung(record.CheckWaiver), record.Held, 0, 0, "old")
		r.Waives, r.Summary = rung, "a reason"
		return r
	}
	shown, public := held(record.Reproduced), held(record.PublicAPI)
	gone := ran(record.Reproduced, record.DidNotHold, 0, 20, "new")
	different, otherRecipe, otherInput := gone, ran(record.Reproduced, record.DidNotHold, 0, 20, "old"), shown
	different.Signature.Kind, otherRecipe.Hashes.Recipe, otherInput.Hashes.Input = "abort", "other", "other"
	type history = []record.Receipt
	for _, c := range []struct {
		name     string
		receipts history
		want     record.Rung
		fixed    bool
	}{
		{"none", nil, record.Unverified, false},
		{"two rungs", history{shown, public}, record.PublicAPI, false},
		{"a rung with none below it", history{public}, record.Unverified, false},
		{"a gap", history{shown, held(record.RealApplication)}, record.Reproduced, false},
		{"a waived gap", history{shown, waiver(record.PublicAPI), held(record.RealApplication)}, record.RealApplication, false},
		{"waivers and a sign-off alone", history{waiver(record.Reproduced), waiver(record.PublicAPI), waiver(record.RealApplication), waiver(record.PlatformShown), held(record.DisclosureReady)}, record.Unverified, false},
		{"another input's", history{otherInput}, record.Unverified, false},
		{"zero hits", history{shown, public, ran(record.Reproduced, record.DidNotHold, 0, 20, "old")}, record.Unverified, false},
		{"zero hits higher up", history{shown, public, ran(record.PublicAPI, record.DidNotHold, 0, 10, "old")}, record.Reproduced, false},
		{"one hit", history{shown, public, ran(record.Reproduced, record.DidNotHold, 1, 10, "old")}, record.PublicAPI, false},
		{"could not run", history{shown, public, ran(record.Reproduced, record.CouldNotRun, 0, 0, "old")}, record.PublicAPI, false},
		{"zero hits with another recipe", history{shown, public, otherRecipe}, record.PublicAPI, false},
		{"gone at a newer pin", history{shown, public, gone}, record.PublicAPI, true},
		{"a different fault at a newer pin", history{shown, public, different}, record.PublicAPI, false},
	} {
		var docs []*record.Doc[record.Receipt]
		for _, r := range c.receipts {
			doc := &record.Doc[record.Receipt]{Path: "r.md", Value: r}
			if err := receipt.Seal(doc, key); err != nil {
				t.Fatal(err)
			}
			docs = append(docs, doc)
		}
		signer := record.Signer{Key: config.PublicKey(key)}
		l := receipt.Weigh(reader, f, docs, []record.Signer{signer})
		if l.Rung() != c.want || l.ProposedFixed("new") != c.fixed || l.Problems != nil {
			t.Errorf("%s: got %s, fixed %t, problems %v; want %s, fixed %t", c.name, l.Rung(), l.ProposedFixed("new"), l.Problems, c.want, c.fixed)
		}
		signer.Withdrawn = true
		if rung := receipt.Weigh(reader, f, docs, []record.Signer{signer}).Rung(); rung != record.Unverified {
			t.Errorf("%s: a withdrawn key backs %s", c.name, rung)
		}
	}
}
