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
	programs map[toolchain.Flavour]*toolchain.Program
}

func (s *side) program(ctx context.Context, flavour toolchain.Flavour) (*toolchain.Program, error) {
	if p := s.programs[flavour]; p != nil {
		return p, nil
	}
	library, err := s.build.Library(ctx, flavour)
	if err != nil {
		return nil, err
	}
	build := library.Inspected
	if flavour == toolchain.Coverage {
		build = library.Replayer
	}
	p, err := build(ctx, s.Driver)
	if err != nil {
		return nil, err
	}
	if s.programs == nil {
		s.programs = map[toolchain.Flavour]*toolchain.Program{}
	}
	s.programs[flavour] = p
	return p, nil
}

func (s *side) runAll(ctx context.Context, flavour toolchain.Flavour, inputs [][]byte, how toolchain.Replay) ([]toolchain.Run, error) {
	p, err := s.program(ctx, flavour)
	if err != nil {
		return nil, err
	}
	return p.RunAll(ctx, inputs, how)
}

func (s *side) close() {
	for _, p := range s.programs {
		p.Close()
	}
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
