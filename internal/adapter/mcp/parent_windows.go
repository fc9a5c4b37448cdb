package mcp

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/windows"
)

func processInfo(pid int) (a processEntry) {
	if process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid)); err == nil {
		defer windows.CloseHandle(process)
		var created, unused windows.Filetime
		windows.GetProcessTimes(process, &created, &unused, &unused, &unused)
		a.started = fmt.Sprint(created)
	}
	all, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return a
	}
	defer windows.CloseHandle(all)
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(all, &entry); err == nil; err = windows.Process32Next(all, &entry) {
		if int(entry.ProcessID) == pid {
			a.name, a.parent = windows.UTF16ToString(entry.ExeFile[:]), int(entry.ParentProcessID)
		}
	}
	return a
}
