package site

import (
	"cmp"
	"slices"

	"anvil/internal/coverage"
)

// tile is one module in the treemap, with an area in proportion to its lines.
type tile struct {
	Index int // in the map's order
	Name  string
	Lines int
	State coverage.State
	box
}

// box is a rectangle, in shares of the whole map's width and height.
type box struct{ x, y, w, h float64 }

func (b box) X() string      { return length(b.x) }
func (b box) Y() string      { return length(b.y) }
func (b box) Width() string  { return length(b.w) }
func (b box) Height() string { return length(b.h) }
func (b box) Labelled() bool { return b.w > 0.06 && b.h > 0.15 }

// aspect is about how much wider than tall the map is drawn.
const aspect = 2.2

func treemap(modules []coverage.Module) []tile {
	tiles := make([]tile, len(modules))
	for i, m := range modules {
		tiles[i] = tile{Index: i, Name: m.Name, Lines: m.Lines, State: m.State}
	}
	slices.SortStableFunc(tiles, func(a, b tile) int { return cmp.Compare(b.Lines, a.Lines) })
	divide(tiles, box{0, 0, 1, 1})
	return tiles
}

// divide cuts a box across its longer side, where that best halves the tiles' weight.
func divide(tiles []tile, b box) {
	if len(tiles) <= 1 {
		for i := range tiles {
			tiles[i].box = b
		}
		return
	}
	weight := func(t tile) int { return max(t.Lines, 1) }
	total := 0
	for _, t := range tiles {
		total += weight(t)
	}
	cut, first := 1, weight(tiles[0])
	for ; cut < len(tiles)-1 && 2*first+weight(tiles[cut]) < total; cut++ {
		first += weight(tiles[cut])
	}
	near, far, share := b, b, ratio(first, total)
	if b.w*aspect > b.h {
		near.w, far.x, far.w = b.w*share, b.x+b.w*share, b.w*(1-share)
	} else {
		near.h, far.y, far.h = b.h*share, b.y+b.h*share, b.h*(1-share)
	}
	divide(tiles[:cut], near)
	divide(tiles[cut:], far)
}
