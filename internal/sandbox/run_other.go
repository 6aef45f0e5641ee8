//go:build !linux

package sandbox

import "context"

func (s *Sandbox) run(context.Context, Command) (Result, error) { return Result{}, errNotLinux }
