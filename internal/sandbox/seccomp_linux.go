package sandbox

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// abi holds the numbers, on one architecture, of the system calls that reach past the
// namespaces: the user's key rings, and vsock, which talks to a virtual machine's host
// whatever the network namespace. io_uring and socketcall could open a vsock unseen.
type abi struct {
	arch       uint32
	socket     uint32
	socketcall uint32   // 0 if there is none
	refused    []uint32 // add_key, request_key, keyctl, io_uring_setup
}

// abis includes the 32-bit calls that a 64-bit kernel also takes.
var abis = map[string][]abi{
	"amd64": {
		{unix.AUDIT_ARCH_X86_64, 41, 0, []uint32{248, 249, 250, 425}},
		{unix.AUDIT_ARCH_I386, 359, 102, []uint32{286, 287, 288, 425}},
	},
	"arm64": {
		{unix.AUDIT_ARCH_AARCH64, 198, 0, []uint32{217, 218, 219, 425}},
		{unix.AUDIT_ARCH_ARM, 281, 0, []uint32{309, 310, 311, 425}},
	},
}

// seccompFilter is the compiled filter, or empty on an architecture with no table.
func seccompFilter() ([]byte, error) {
	const (
		numberAt, archAt, firstArgAt = 0, 4, 16 // in struct seccomp_data
		x32Bit                       = 1 << 30
		socketcallSocket             = 1
	)
	load := func(at uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: at}
	}
	when := func(value uint32, then ...unix.SockFilter) []unix.SockFilter {
		test := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: uint8(len(then))}
		return append([]unix.SockFilter{test}, then...)
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	refuse := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	refuseWith := func(call, firstArg uint32) []unix.SockFilter {
		body := append([]unix.SockFilter{load(firstArgAt)}, when(firstArg, refuse)...)
		return when(call, append(body, allow)...)
	}

	if abis[runtime.GOARCH] == nil {
		return nil, nil
	}
	program := []unix.SockFilter{load(archAt)}
	for _, a := range abis[runtime.GOARCH] {
		body := []unix.SockFilter{load(numberAt), {Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: ^uint32(x32Bit)}}
		for _, call := range a.refused {
			body = append(body, when(call, refuse)...)
		}
		body = append(body, refuseWith(a.socket, unix.AF_VSOCK)...)
		if a.socketcall != 0 {
			body = append(body, refuseWith(a.socketcall, socketcallSocket)...)
		}
		program = append(program, when(a.arch, append(body, allow)...)...)
	}
	return binary.Append(nil, binary.NativeEndian, append(program, refuse))
}
