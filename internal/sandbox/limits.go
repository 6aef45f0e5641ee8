package sandbox

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"anvil/internal/failure"
)

// Limits bound one run, summed over all its processes. A zero field takes the default.
type Limits struct {
	Time                 time.Duration
	Memory, Disk, Output int64 // bytes
	Processes            int   // threads count too
}

var defaultLimits = Limits{Time: 30 * time.Minute, Memory: 8 << 30, Disk: 16 << 30, Output: 32 << 20, Processes: 1024}

// Stop names the limit that ended a run. It is empty if the command ended by itself.
type Stop string

// The limits that can end a run.
const (
	StopTime      Stop = "time"
	StopMemory    Stop = "memory"
	StopProcesses Stop = "processes"
	StopOutput    Stop = "output"
	StopDisk      Stop = "disk"
)

// overLimit carries a Stop as the cause of a cancelled context.
type overLimit Stop

func (o overLimit) Error() string { return "over the " + string(o) + " limit" }

func (l Limits) or(d Limits) Limits {
	return Limits{
		Time:      cmp.Or(l.Time, d.Time),
		Memory:    cmp.Or(l.Memory, d.Memory),
		Disk:      cmp.Or(l.Disk, d.Disk),
		Output:    cmp.Or(l.Output, d.Output),
		Processes: cmp.Or(l.Processes, d.Processes),
	}
}

func (l Limits) check() error {
	if min(int64(l.Time), l.Memory, l.Disk, l.Output, int64(l.Processes)) < 0 {
		return failure.Input("a sandbox limit is negative: %+v", l).Hint("leave a limit out to take its default")
	}
	return nil
}

func (l Limits) value(s Stop) string {
	switch s {
	case StopTime:
		return l.Time.String()
	case StopMemory:
		return size(l.Memory)
	case StopDisk:
		return size(l.Disk)
	case StopOutput:
		return size(l.Output)
	default:
		return strconv.Itoa(l.Processes)
	}
}

// size uses the largest unit that keeps the number exact.
func size(n int64) string {
	unit := "bytes"
	for _, next := range []string{"KiB", "MiB", "GiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, next
	}
	return fmt.Sprintf("%d %s", n, unit)
}
