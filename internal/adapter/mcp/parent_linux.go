package mcp

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

func processInfo(pid int) (a processEntry) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	_, rest, _ := strings.Cut(string(stat), "(")
	end := strings.LastIndexByte(rest, ')') // the name may hold one too
	fields := strings.Fields(rest[end+1:])
	const parent, started = 1, 19
	if end < 0 || len(fields) <= started {
		return processEntry{started: string(boot)}
	}
	a = processEntry{name: rest[:end], started: fields[started] + " " + string(boot)}
	a.parent, _ = strconv.Atoi(fields[parent])
	return a
}
