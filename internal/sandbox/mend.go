package sandbox

import (
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"anvil/internal/failure"
)

const installHint = "install bubblewrap 0.6 or later: sudo apt install bubblewrap (or dnf install, pacman -S)"

var errNotLinux = failure.Blocked("the sandbox needs Linux, and this is %s", runtime.GOOS).
	Hint("run anvil in a Linux virtual machine")

func findBwrap() (string, error) {
	if runtime.GOOS != "linux" {
		return "", errNotLinux
	}
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return "", failure.Blocked("the sandbox cannot start: bubblewrap (bwrap) is not on PATH").Hint(installHint)
	}
	return path, nil
}

// cannotStart turns what bubblewrap said into one line and the way to mend it.
func cannotStart(said string) error {
	said = strings.Join(strings.Fields(said), " ")
	return failure.Blocked("the sandbox cannot start: %s", said).Hint("%s", remedy(os.DirFS("/"), said))
}

var forbidden = regexp.MustCompile(`(?i)namespace|[ug]id map|loopback|mount proc|pivot_root|make / slave|not permitted`)

// remedy looks at the host for the setting behind bubblewrap's complaint.
func remedy(host fs.FS, said string) string {
	is := func(sysctl, value string) bool {
		data, _ := fs.ReadFile(host, "proc/sys/"+sysctl)
		return strings.TrimSpace(string(data)) == value
	}
	has := func(name string) bool {
		_, err := fs.Stat(host, name)
		return err == nil
	}
	switch {
	case strings.Contains(said, "Unknown option"), strings.Contains(said, "setuid"):
		return installHint + "; it must not be setuid"
	case !forbidden.MatchString(said):
		return "check the path or step named above; anvil doctor tests the sandbox by itself"
	case is("user/max_user_namespaces", "0"):
		return "user namespaces are switched off: sudo sysctl -w user.max_user_namespaces=15000"
	case is("kernel/unprivileged_userns_clone", "0"):
		return "user namespaces are for root only: sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case has(".dockerenv"), has("run/.containerenv"):
		return "this container forbids user namespaces or mounts: run anvil outside it, or start it with " +
			"--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor forbids user namespaces: give bwrap a profile that allows them (see docs/sandbox.md), " +
			"or sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
	default:
		return "bubblewrap needs unprivileged user namespaces, which a chroot, container or security policy may forbid; see docs/sandbox.md"
	}
}
