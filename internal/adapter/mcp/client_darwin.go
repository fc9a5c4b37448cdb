package mcp

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func describe(pid int) ancestor {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ancestor{}
	}
	return ancestor{name: unix.ByteSliceToString(info.Proc.P_comm[:]), parent: int(info.Eproc.Ppid), started: fmt.Sprint(info.Proc.P_starttime)}
}
