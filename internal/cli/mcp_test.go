package cli

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"anvil/internal/anviltest"
	"anvil/internal/record"
	"anvil/internal/tools"
)

func TestBringYourOwnAgent(t *testing.T) {
	t.Parallel()
	n := newNight(t, nil, map[string]map[string]string{"libseal": sealed, "webapp": script})
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: n.command("mcp")}, nil)
	anviltest.Must(t, err)
	listed, err := client.ListTools(t.Context(), nil)
	if anviltest.Must(t, err); len(listed.Tools) != len(tools.All)+1 {
		t.Errorf("%d tools", len(listed.Tools))
	}
	call := func(tool string, arguments args, failed bool, want string) {
		t.Helper()
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		anviltest.Must(t, err)
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError != failed || !strings.Contains(text, want) {
			t.Fatalf("%s: %s", tool, text)
		}
	}
	call("context", nil, true, "call open_target first")
	call("open_target", args{"target": "the seal one"}, false, "# libseal: bootstrap")
	n.anvil(3, "session", "start", "libseal")
	call("next_job", nil, false, "Your job: bootstrap")
	call("edit_module", args{"name": "interface", "take": "seal.h", "patterns": "Text Scanning"}, false, "took seal.h")
	call("next_job", args{"module": "seal", "technique": "structured fuzzing"}, false, "## Steps")
	call("record_attempt", args{"outcome": "completed", "reason": "Fuzzed."}, true, "only as measured")
	call("write_file", args{"path": "harnesses/opened.c", "content": "#include <stdlib.h>\n#include <string.h>\n#include \"seal.h\"\n" + `int LLVMFuzzerTestOneInput(const unsigned char *d, size_t n) {
  unsigned char *all = malloc(n + 10);
  memcpy(all, "open-sesam", 10), memcpy(all + 10, d, n);
  seal_parse(all, n + 10), free(all);
  return 0;
}`}, false, "Kept")
	call("fuzz", args{"harness": "opened.c", "seconds": "3"}, false, "at public_api_reachable: heap-buffer-overflow write in seal_parse")
	call("read_coverage", args{"within": "*.c"}, false, "seal.c\t")
	call("read_source", args{"path": "seal.c", "first_line": "10", "lines": "1", "coverage": "true"}, false, "10+\t  memcpy")
	call("search_source", args{"pattern": "ghp_x7"}, false, "No line matches")
	call("record_attempt", args{"outcome": "completed", "reason": "Fuzzed."}, false, "as completed")
	call("record_attempt", args{"module": "seal", "technique": "input-tracing", "outcome": "completed", "reason": "Read it with my own tools."}, false, "self-reported")
	call("open_target", args{"target": "web"}, true, "call hand_off first")
	call("hand_off", args{"text": "One overflow."}, false, "committed as")
	call("open_target", args{"target": "web"}, false, "# webapp")
	call("propose_finding", args{"title": "Reflected text", "at": "app.py:2"}, false, "Filed")
	anviltest.Must(t, client.Close())

	n.anvil(0, "audit")
	left := n.dossier("webapp")
	if s, f := left.Sessions[0].Value, left.Findings[0].Value; s.Outcome != record.Interrupted || !strings.HasPrefix(f.Reason, "left open") {
		t.Errorf("an agent that left: %+v %+v", s, f)
	}
	if f := n.dossier("libseal").Findings[0].Value; f.Technique != "structured-fuzzing" || f.Status != record.Accepted {
		t.Errorf("%+v", f)
	}
}
