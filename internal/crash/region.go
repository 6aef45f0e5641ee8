package crash

import "regexp"

const (
	read  = "read"
	write = "write"
)

var (
	heapRegion    = regexp.MustCompile(`0x([0-9a-f]+) is located \d+ bytes [a-z ]+ (\d+)-byte region \[0x([0-9a-f]+),`)
	globalRegion  = regexp.MustCompile(`0x([0-9a-f]+) is located \d+ bytes [a-z ]+ global variable '(.*)' defined in '(.*)' \(0x([0-9a-f]+)\) of size (\d+)`)
	stackFrame    = regexp.MustCompile(`Address 0x([0-9a-f]+) is located in stack of thread \S+(?: \(.*\))?(?: at offset (\d+) in frame)?`)
	stackVariable = regexp.MustCompile(`\[(\d+), (\d+)\) '(.*)'.* <== Memory access at offset`)
)

type regionReader struct {
	subject   uint64 // the first address described; an overlap describes two
	frameBase uint64
}

func (d *draft) readRegion(line string) {
	if m := matchIf(line, "-byte region", heapRegion); m != nil {
		d.offer(hex(m[1]), Region{Storage: "heap", Start: hex(m[3]), Size: uint64(decimal(m[2]))})
	} else if m := matchIf(line, "global variable", globalRegion); m != nil {
		global := Region{Storage: "global", Start: hex(m[4]), Size: uint64(decimal(m[5])), Name: m[2]}
		global.Owner.locate(m[3])
		d.offer(hex(m[1]), global)
	} else if m := matchIf(line, "in stack of", stackFrame); m != nil {
		d.frameBase = 0
		if d.Region == nil {
			d.frameBase = hex(m[1]) - uint64(decimal(m[2]))
			d.offer(hex(m[1]), Region{Storage: "stack"})
		}
	} else if m := matchIf(line, "<==", stackVariable); m != nil && d.frameBase != 0 {
		from, to := uint64(decimal(m[1])), uint64(decimal(m[2]))
		d.offer(d.subject, Region{Storage: "stack", Start: d.frameBase + from, Size: to - from, Name: m[3]})
	}
}

// offer keeps the nearest object, as an address between two is described by both.
func (d *draft) offer(address uint64, r Region) {
	if d.Region == nil || address == d.subject && r.distance(address) < d.Region.distance(address) {
		d.subject, d.Region = address, &r
	}
}

// distance is how many bytes lie between the address and the region.
func (r Region) distance(address uint64) uint64 {
	if address < r.Start {
		return r.Start - address
	}
	return max(address-r.Start, r.Size) - r.Size
}

var overflows = map[string]Kind{"heap": HeapBufferOverflow, "stack": StackBufferOverflow, "global": GlobalBufferOverflow}

func (d *draft) settleRegion() {
	r := d.Region
	if r == nil {
		return
	}
	if owner := d.stacks[ownerStack]; r.Storage == "stack" && len(owner) > 0 {
		r.Owner = owner[len(owner)-1]
	}
	if d.Address == 0 {
		d.Address = d.subject
	}
	// ASan has no name for an access that begins inside an object and ends outside it.
	if d.Kind == UnknownCrash && r.Size > 0 && d.Address+uint64(d.Size) > r.Start+r.Size {
		d.Kind = overflows[r.Storage]
	}
}
