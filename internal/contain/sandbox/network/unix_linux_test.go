package network_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

func abstractName() string { return "@cordon-test-" + rand.Text() }

func TestHostUnixSockets(t *testing.T) {
	each(t, all, func(t *testing.T, s setting) {
		b, control := s.start(t), outside(t)
		for _, network := range []string{"unix", "unixpacket"} {
			elsewhere := shortTemp(t) + "/s"
			link := b.workspace + "/link-" + network
			os.Symlink(elsewhere, link)
			for at, listen := range map[string]string{
				b.workspace + "/" + network: "", b.temp + "/" + network: "", abstractName(): "", link: elsewhere,
			} {
				if listen == "" {
					listen = at
				}
				_, visits := hostServer(t, network, listen)
				if got := b.do("dial", network, at); got[0] != 'E' || visits.Load() != 0 {
					t.Errorf("%s %s: got %q", network, at, got)
				}
				control.want("host", "dial", network, at)
			}
		}
	})
}

func TestRefusedUnixSocketIsReportedSafely(t *testing.T) {
	each(t, restricted, func(t *testing.T, s setting) {
		b := s.start(t)
		hostServer(t, "unix", b.workspace+"/a\x1b[2J")
		b.want("EACCES", "dial", "unix", "a\x1b[2J")
		b.want("ENOENT", "dial", "unix", "absent")
		b.wantReports(`the host's Unix socket "a\x1b[2J"`)
	})
}

func TestOwnSocketDoesNotVouchForHosts(t *testing.T) {
	each(t, all, func(t *testing.T, s setting) {
		b := s.start(t)

		name := abstractName()
		_, visits := hostServer(t, "unix", name)
		b.want(name, "serve", "unixpacket", name)
		if got := b.do("dial", "unix", name); visits.Load() != 0 {
			t.Errorf("the same name with another kind gave %q", got)
		}

		path := b.temp + "/s"
		b.want(path, "serve", "unix", path)
		os.Remove(path)
		hostServer(t, "unix", path)
		b.want("EACCES", "dial", "unix", path)
	})
}

func TestOwnUnixSockets(t *testing.T) {
	each(t, all, func(t *testing.T, s setting) {
		b := s.start(t)
		for _, network := range []string{"unix", "unixpacket"} {
			for _, at := range []string{b.temp + "/" + network, b.workspace + "/" + network, "relative-" + network, abstractName()} {
				bound := b.do("serve", network, at)
				b.want("own", "dial", network, at)
				b.want("ok", "stop", bound)
				b.want("ECONNREFUSED", "dial", network, at)
			}
		}
		b.do("serve", "unix", b.temp+"/target")
		os.Symlink(b.temp+"/target", b.workspace+"/link")
		b.want("own", "dial", "unix", "link")
		b.wantReports()

		need(t, "python3")
		got := b.python(`
import os, socket, sys
s = socket.socket(socket.AF_UNIX)
s.connect("/proc/self/fd/%d/target" % os.open(sys.argv[1], os.O_PATH))
print(s.recv(9).decode())`, b.temp)
		if got != "own" {
			t.Errorf("through a descriptor: %s", got)
		}
	})
}

func TestGrantedSocket(t *testing.T) {
	each(t, all, func(t *testing.T, s setting) {
		dir := shortTemp(t)
		hook, _ := hostServer(t, "unix", dir+"/hook")
		other, visits := hostServer(t, "unix", dir+"/other")
		b := s.start(t, func(spec *sandbox.Spec) { spec.Sockets = []string{hook} })
		b.want("host", "dial", "unix", hook)
		b.do("dial", "unix", other)
		os.Rename(other, hook)
		b.do("dial", "unix", hook)
		if visits.Load() != 0 {
			t.Error("the grant reached another socket")
		}
	})
}

func TestUnixDatagrams(t *testing.T) {
	each(t, all, func(t *testing.T, s setting) {
		b, control := s.start(t), outside(t)
		for _, at := range []string{b.workspace + "/host", b.temp + "/host", abstractName()} {
			server := must(net.ListenPacket("unixgram", at))
			defer server.Close()
			if b.do("send", "unixgram", at) == "ok" || b.do("dial", "unixgram", at)[0] != 'E' {
				t.Errorf("%s was reached", at)
			}
			wantDatagram(t, server, false)
			control.do("send", "unixgram", at)
			wantDatagram(t, server, true)
		}
		if s != fallback && network.HasUnixLandlock() {
			b.want("own", "datagrams", b.temp+"/own")
			b.want("own", "datagrams", b.workspace+"/own")
			b.want("ok", "pair", unix.SOCK_DGRAM)
		} else {
			b.want("EACCES", "datagrams", b.temp+"/own")
			b.want("EACCES", "pair", unix.SOCK_DGRAM)
			b.want("EACCES", "pair", unix.SOCK_RAW) // which Linux takes for SOCK_DGRAM
		}
	})
}

func TestUnixAddressSwap(t *testing.T) {
	for _, how := range []string{"memory", "link"} {
		swap := func(t *testing.T, b *box, wantHost bool) {
			hosts, _ := hostServer(t, "unix", b.temp+"/b")
			b.want(fmt.Sprint("own=true host=", wantHost), "race", how, b.do("serve", "unix", b.temp+"/a"), hosts)
		}
		swap(t, outside(t), true)
		each(t, restricted, func(t *testing.T, s setting) { swap(t, s.start(t), false) })
	}
}
