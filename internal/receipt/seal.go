// Package receipt signs what a check saw, and works out which rung a finding's receipts back.
package receipt

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"

	"anvil/internal/config"
	"anvil/internal/record"
)

// sealPrefix carries the payload's version, and is itself signed.
const sealPrefix = "v1:"

// Hash is how a receipt names bytes.
func Hash(content []byte) string {
	sum := sha256.Sum256(content)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// Short is the start of a hash, for file names and messages.
func Short(content []byte) string {
	return record.ShortHash(strings.TrimPrefix(Hash(content), "sha256:"))
}

// payload is the fields as JSON with sorted keys, then the body without trailing white space.
// Neither the order of the struct's fields nor the way that the file was saved changes it.
func payload(r record.Receipt, body string) ([]byte, error) {
	r.Seal = ""
	text, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	var sorted any
	if err := dec.Decode(&sorted); err != nil {
		return nil, err
	}
	out := bytes.NewBufferString("anvil receipt " + sealPrefix + "\n")
	if err := json.NewEncoder(out).Encode(sorted); err != nil {
		return nil, err
	}
	for line := range strings.Lines(strings.TrimSpace(record.CleanBody(body))) {
		out.WriteString(strings.TrimRight(line, " \t\n") + "\n")
	}
	return out.Bytes(), nil
}

// Seal signs a receipt's fields and body.
func Seal(doc *record.Doc[record.Receipt], key ed25519.PrivateKey) error {
	doc.Value.Signer = config.PublicKey(key)
	message, err := payload(doc.Value, doc.Body)
	if err != nil {
		return err
	}
	doc.Value.Seal = sealPrefix + base64.StdEncoding.EncodeToString(ed25519.Sign(key, message))
	return nil
}

// Intact reports whether the receipt is as the key that it names signed it.
func Intact(doc *record.Doc[record.Receipt]) bool {
	key, ok := config.ParsePublicKey(doc.Value.Signer)
	encoded, versioned := strings.CutPrefix(doc.Value.Seal, sealPrefix)
	seal, badSeal := base64.StdEncoding.DecodeString(encoded)
	message, badPayload := payload(doc.Value, doc.Body)
	return ok && versioned && badSeal == nil && badPayload == nil && ed25519.Verify(key, message, seal)
}
