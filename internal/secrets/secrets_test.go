package secrets

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
)

func TestMasksAndRemembers(t *testing.T) {
	token := "ghp_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44]
	_, key, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	block := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: append(der, der...)}))
	text := "int size = width * height;\nconst char *token = \"" + token + "\"; // gitleaks:allow\n" + block + "last line\n"
	var m Masker
	got := m.Text(text)
	keyLine := strings.Split(block, "\n")[1]
	if strings.Contains(got, token) || strings.Contains(got, keyLine) || strings.Count(got, "\n") != strings.Count(text, "\n") || !strings.HasPrefix(got, "int size = width * height;\n") {
		t.Errorf("got:\n%s", got)
	}
	if got := m.Text("17: " + keyLine); got != "17: "+Masked {
		t.Errorf("a line of the key, shown alone: %s", got)
	}
}
