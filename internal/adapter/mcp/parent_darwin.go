package mcp

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func processInfo(pid int) processEntry {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return processEntry{}
	}
	return processEntry{name: unix.ByteSliceToString(info.Proc.P_comm[:]), parent: int(info.Eproc.Ppid), started: fmt.Sprint(info.Proc.P_starttime)}
}
