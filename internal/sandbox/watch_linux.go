package sandbox

import (
	"context"
	"fmt"
	"os"
	"time"
)

// watch measures a run against its limits, through descriptors opened before
// the command starts, so that nothing the command does can redirect them.
type watch struct {
	limits  Limits
	tree    tree
	scratch []*os.File
	disk    *disk
}

func newWatch(pid int, c Command, began time.Time) (_ *watch, err error) {
	w := &watch{limits: c.Limits, disk: newDisk(began)}
	defer func() {
		if err != nil {
			w.close()
		}
	}()
	root := fmt.Sprintf("/proc/%d/root", pid)
	if w.tree.proc, err = os.Open(root + "/proc"); err != nil {
		return nil, err
	}
	for _, dir := range scratchDirs {
		if c.mountsOver(dir) {
			continue
		}
		f, err := os.Open(root + dir)
		if err != nil {
			return nil, err
		}
		w.scratch = append(w.scratch, f)
	}
	for _, m := range c.Mounts {
		if m.Writable {
			if err := w.disk.add(m.Host); err != nil {
				return nil, err
			}
		}
	}
	return w, nil
}

func (w *watch) close() {
	closeAll(w.scratch)
	closeAll(w.disk.mounts)
	w.tree.proc.Close()
}

// poll looks often at first, then five times a second, and less often when a look is dear.
func poll(ctx context.Context, check func(context.Context) Stop, stop func(error)) {
	const soonest, usual, latest = 20 * time.Millisecond, 200 * time.Millisecond, time.Second
	timer := time.NewTimer(soonest)
	defer timer.Stop()
	for pause := soonest; ; pause = min(pause*3/2, usual) {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		began := time.Now()
		if over := check(ctx); over != "" {
			stop(overLimit(over))
			return
		}
		timer.Reset(pause + min(time.Since(began)*200, latest))
	}
}

func (w *watch) scratchUsed() (n int64) {
	for _, dir := range w.scratch {
		n += spaceUsed(dir)
	}
	return n
}

func (w *watch) checkTree(context.Context) Stop {
	pids := w.tree.pids()
	if len(pids) > w.limits.Processes {
		return StopProcesses
	}
	tasks, rough := w.tree.usage(pids, false)
	if tasks > int64(w.limits.Processes) {
		return StopProcesses
	}
	// Resident sizes are cheap to read, but count a page once for each fork that shares it.
	scratch := w.scratchUsed()
	if rough.with(scratch) <= w.limits.Memory {
		return ""
	}
	if _, exact := w.tree.usage(pids, true); exact.with(scratch) > w.limits.Memory {
		return StopMemory
	}
	return ""
}

func (w *watch) checkDisk(ctx context.Context) Stop {
	if w.disk.over(ctx, w.limits.Disk-w.scratchUsed(), w.tree) {
		return StopDisk
	}
	return ""
}

// checkLeftovers catches a command that passed a limit and ended between two looks.
func (w *watch) checkLeftovers(ctx context.Context) Stop {
	w.disk.glanced = time.Time{}
	if over := w.checkDisk(ctx); over != "" {
		return over
	}
	if w.scratchUsed() > w.limits.Memory {
		return StopMemory
	}
	return ""
}
