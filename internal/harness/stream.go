package harness

import (
	"errors"
	"slices"

	"anvil/internal/api"
)

// cursor is the four fields through which a stream struct is fed and drained.
type cursor struct{ nextIn, availIn, nextOut, availOut api.Type }

func (lib *library) cursorOf(f api.Function) (cursor, bool) {
	if len(f.Params) == 0 || len(f.Params) > 2 || f.Params[0].Role != api.RoleHandle || f.Class != "" {
		return cursor{}, false
	}
	fields := map[string]api.Type{}
	for _, field := range lib.Records[f.Params[0].Type.Handle()].Fields {
		fields[field.Name] = field.Type
	}
	c := cursor{fields["next_in"], fields["avail_in"], fields["next_out"], fields["avail_out"]}
	decodes := slices.Contains([]string{"inflate", "decompress", "decode"}, words(f.Base()).Last())
	return c, decodes && c.nextIn.Kind == api.Pointer && c.nextOut.Kind == api.Pointer && c.availIn.Bits >= 16 && c.availOut.Bits >= 16
}

// stream gives a decoder all the input at once, and drains it a bounded number of times.
func (w *writer) stream(f *function) error {
	c := newCall(f)
	if err := w.fill(c); err != nil {
		return err
	}
	t, tells := w.lib.success(f)
	if len(w.live) == 0 || !w.live[len(w.live)-1].inPlace || !tells {
		return errors.New("its stream has no plain set-up or result")
	}
	s, fields := w.live[len(w.live)-1].name, f.cursor
	out := w.variable("out")
	w.allocate("uint8_t", out, "4096")
	w.line("%s.next_in = %s;", s, w.bytes(fields.nextIn))
	w.line("%s.avail_in = %s;", s, w.length(fields.availIn))
	w.open("for (int round = 0; round < 256; round++)")
	w.line("%s.next_out = %s;", s, w.cast(fields.nextOut, "uint8_t *", out))
	w.line("%s.avail_out = 4096;", s)
	w.line("if (!(%s%s) || %s.avail_out != 0) break;", w.use(f, c.args), t.suffix, s)
	return nil
}
