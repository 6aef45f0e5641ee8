package fixcheck

import (
	"context"

	"anvil/internal/evidence"
	"anvil/internal/toolchain"
)

// side is the source with or without the patch.
type side struct {
	evidence.Claim
	build    *toolchain.Build
	programs toolchain.Programs
}

func (s *side) program(ctx context.Context, flavour toolchain.Flavour) (*toolchain.Program, error) {
	link := (*toolchain.Library).Inspected
	if flavour == toolchain.Coverage {
		link = (*toolchain.Library).Replayer
	}
	return s.programs.Get(ctx, s.build, flavour, s.Driver, link)
}

func (s *side) runAll(ctx context.Context, flavour toolchain.Flavour, inputs [][]byte, how toolchain.Replay) ([]toolchain.Run, error) {
	p, err := s.program(ctx, flavour)
	if err != nil {
		return nil, err
	}
	return p.RunAll(ctx, inputs, how)
}

func (s *side) run(ctx context.Context, flavour toolchain.Flavour, input []byte) (toolchain.Run, error) {
	p, err := s.program(ctx, flavour)
	if err != nil {
		return toolchain.Run{}, err
	}
	return p.Run(ctx, input, thorough)
}

// measure returns the lines that inputs run.
func (s *side) measure(ctx context.Context, inputs [][]byte) (toolchain.Lines, error) {
	p, err := s.program(ctx, toolchain.Coverage)
	if err != nil {
		return nil, err
	}
	m, err := p.Measure(ctx, inputs)
	return m.Lines, err
}
