package sandbox

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"
)

//go:embed testdata/signals.py
var signalScenarios string

func TestSignalsActAsOutside(t *testing.T) {
	needTool(t, "python3")
	for scenario, want := range map[string]string{
		"alarm_storm":  "",
		"child_storm":  "",
		"thread_storm": "",
		"fork_storm":   "0\n",
		"blocked_calls": "read EINTR\nwait EINTR\nepoll EINTR\n" + strings.Repeat("open EINTR EINTR\n", 4) +
			"accept EINTR\nconnect ok\nconnect EINTR\n",
		"ignored_signals": "epoll ok\nsigwait ok\n",
		"long_writes":     "whole 0\nwhole 0\nshort 0\nshort 0\n",
		"job_control":     "0x137f\n(0, 0)\n0x700\n0x147f\n(0, 0)\n0x700\n",
		"endings":         "0x700\n0xf\n0x9\nTracerPid:\t0\n0x0\n10 -1 True 42\n",
		"debuggers":       "traceme 0\n" + strings.Repeat("attach ok\n", 4),
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			script, want := "timeout -s KILL 180 python3 -S signals.py "+scenario, want+"done"
			control := newBox(t, Fallback)
			control.write("work/signals.py", signalScenarios)
			if out, err := control.control("sh", "-ec", script).CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != want {
				t.Fatalf("the control gave %q, %v", out, err)
			}
			eachTier(t, func(t *testing.T, b *box) {
				b.write("work/signals.py", signalScenarios)
				b.prints(script, want)
			})
		})
	}
}

func TestCommandsRunWherePtraceIsRefused(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		args := append([]string{self(), "refusing", "ptrace"}, b.supervisor()...)
		out, err := b.control(append(args, "sh", "-c", `trap 'echo caught' ALRM; kill -ALRM $$; mkdir made && ls`)...).CombinedOutput()
		if err != nil || string(out) != "caught\nmade\n" {
			t.Errorf("got %q, %v", out, err)
		}
	})
}

func TestDebuggerInsideCannotAttachOutside(t *testing.T) {
	needTool(t, "python3")
	eachKernel(t, func(t *testing.T, b *box) {
		// It lets anyone attach, or Yama could refuse the control.
		other := b.background(b.control("env", "python3", "-c", `import ctypes, os, time
ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)
os.mkdir("ready"); time.sleep(600)`))
		b.awaitFile(b.Workspace + "/ready")
		b.blocked(fmt.Sprintf(`python3 -c 'import ctypes; exit(ctypes.CDLL(None).ptrace(0x4206, %d, 0, 0))'`, other.Process.Pid))
	})
}

// Some shells have a handler for which they and their subshells are traced.
func BenchmarkShell(b *testing.B) {
	for name, line := range map[string]string{"start": "sh -c :", "command": "/bin/true", "substitution": "x=$(/bin/true)"} {
		for _, where := range []string{"outside", "inside"} {
			b.Run(name+"/"+where, func(b *testing.B) {
				box := newBox(b, Full)
				command := box.control
				if where == "inside" {
					command = box.inside
				}
				b.ResetTimer()
				box.must(command("sh", "-ec", fmt.Sprintf("for i in $(seq %d); do %s; done", b.N, line)).Run())
			})
		}
	}
}
