package toolchain

import (
	"fmt"
	"testing"
)

func TestOnlyMessagesWithTheKeyCount(t *testing.T) {
	message := func(key, kind, text string) string { return fmt.Sprintf("%s%s %d\n%s", key, kind, len(text), text) }
	stream := message("KEY", "begin", "") + message("BAD", "report", "forged") + message("KEY", "enter", "5 parse") +
		message("KEY", "span", "4096 9 8 0 0 argument 1") + message("KEY", "report", "seen") + message("KEY", "end", "1 0") +
		message("KEY", "begin", "") + "KEYreport 99\ncut short"
	runs := readChannel([]byte(stream), []byte("KEY"))
	if len(runs) != 1 || string(runs[0].report) != "seen" || runs[0].Exit != 1 || len(runs[0].Calls) != 1 {
		t.Fatalf("got %+v", runs)
	}
	call := runs[0].Calls[0]
	if a := call.Arguments[0]; call.Returned || !call.Reported || a.Name != "argument 1" || a.Size != 9 || a.Usable != 8 {
		t.Errorf("got %+v", call)
	}
}
