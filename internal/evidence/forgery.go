package evidence

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"anvil/internal/toolchain"
)

// With these a driver could make a sanitizer report a fault that the target does not have, or
// reach such a function without naming it.
var (
	sanitizerInterface = regexp.MustCompile(`^(__(asan|lsan|msan|sanitizer|interceptor)_|_ZN\d+__(asan|lsan|ubsan|sanitizer)|__ubsan_[^h]|anvil_|__(wrap|real)_)`)
	forgingCalls       = []string{
		"raise", "gsignal", "kill", "killpg", "tgkill", "sigqueue", "pthread_kill", "pthread_sigqueue", "alarm", "ualarm", "setitimer", "timer_create",
		"dlsym", "dlvsym", "dlopen", "dlmopen", "syscall", "ptrace", "process_vm_writev", "system", "popen", "posix_spawn", "posix_spawnp",
		"execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe", "fexecve",
	}
	forgingWords = []string{"asm", "__asm", "__asm__", "nodebug", "__nodebug__", "__builtin_frame_address", "__builtin_return_address"}
	// The compiler calls the first three itself. Shipped harnesses use the rest to quieten a
	// sanitizer, which can only hide faults; options set that way are ignored.
	harmlessHooks = []string{
		"__asan_handle_no_return", "__asan_poison_cxx_array_cookie", "__asan_load_cxx_array_cookie",
		"__lsan_disable", "__lsan_enable", "__lsan_ignore_object", "__lsan_is_turned_off", "__asan_default_options", "__lsan_default_options", "__ubsan_default_options",
	}
)

// refusal says why nothing that this build shows could count, or "" if it could.
func (e *Examination) refusal(ctx context.Context, flavour toolchain.Flavour) (string, error) {
	library, err := e.build.Library(ctx, flavour)
	if err != nil {
		return "", err
	}
	if injected := library.Injected(); len(injected) > 0 {
		return "the recipe changes the target's code: " + injected[0], nil
	}
	p, err := e.program(ctx, flavour)
	if err != nil {
		return "", err
	}
	facts := p.Facts
	for _, symbol := range slices.Concat(facts.Strong, facts.Weak, facts.Undefined) {
		if sanitizerInterface.MatchString(symbol) && !slices.Contains(harmlessHooks, symbol) || slices.Contains(forgingCalls, symbol) {
			return fmt.Sprintf("the driver uses %s, with which it could fake a fault", symbol), nil
		}
	}
	for _, word := range forgingWords {
		if facts.Words[word] {
			return fmt.Sprintf("the driver uses %s, which anvil cannot see through", word), nil
		}
	}
	for _, symbol := range slices.Concat(facts.Strong, facts.Weak) {
		if library.Defines(symbol) {
			return fmt.Sprintf("the driver defines %s, so a copy of target code runs in place of the target's", symbol), nil
		}
	}
	for _, symbol := range slices.Concat(facts.Strong, facts.Weak) {
		if e.checker.TC.InLibc(symbol) && library.Needs(symbol) || slices.Contains(allocators, symbol) {
			return fmt.Sprintf("the driver replaces the system's %s, which the target calls", symbol), nil
		}
	}
	how, err := p.Substitute(ctx)
	if how != "" {
		how = "the recipe leaves out part of the target, and " + how
	}
	return how, err
}

var allocators = []string{"malloc", "calloc", "realloc", "free", "memcpy", "memmove", "memset", "_Znwm", "_Znam"}
