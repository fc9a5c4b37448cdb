package network_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// probe is this test binary as a command, inside a sandbox or outside. It reads
// one action a line, and answers with the result or the name of the error.
func probe() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := strings.Split(lines.Text(), "\t")
		result, err := act(words[0], words[1:])
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			result = unix.ErrnoName(errno)
		} else if err != nil {
			result = "error: " + err.Error()
		}
		fmt.Println(strconv.Quote(result))
	}
}

var served = map[string]net.Listener{}

func act(action string, a []string) (string, error) {
	switch action {
	case "dial":
		return greeting(a[0], a[1])
	case "proxy":
		u, err := url.Parse(os.Getenv("HTTPS_PROXY"))
		if err != nil {
			return "", err
		}
		return u.Host, nil
	case "serve":
		l, err := net.Listen(a[0], a[1])
		if err != nil {
			return "", err
		}
		go greet(l, "own", new(atomic.Int32))
		served[l.Addr().String()] = l
		return l.Addr().String(), nil
	case "stop":
		switch l := served[a[0]].(type) {
		case nil:
			return "", net.ErrClosed
		case *net.UnixListener:
			l.SetUnlinkOnClose(false)
		}
		return "ok", served[a[0]].Close()
	case "device":
		return boundDevice(served[a[0]].(*net.TCPListener))
	case "send":
		return "ok", sendDatagram(a[0], a[1])
	case "datagrams":
		return ownDatagrams(a[0])
	case "socket":
		fd, err := unix.Socket(number(a[0]), number(a[1]), number(a[2]))
		unix.Close(fd)
		return "ok", err
	case "pair":
		_, err := unix.Socketpair(unix.AF_UNIX, number(a[0]), 0)
		return "ok", err
	case "tcp":
		return "ok", tcpTrick(a[0], netip.MustParseAddrPort(a[1]))
	case "race":
		return race(a[0], a[1], a[2]), nil
	case "repeat":
		for range number(a[0]) {
			if _, err := act(a[1], a[2:]); err != nil {
				return "", err
			}
		}
		return "ok", nil
	case "run":
		out, err := exec.Command(a[0], a[1:]...).CombinedOutput()
		if err != nil {
			return "failed: " + string(out), nil
		}
		return strings.TrimSpace(string(out)), nil
	}
	return "", fmt.Errorf("no action %q", action)
}

func number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

// greet says word to everyone who connects.
func greet(l net.Listener, word string, visits *atomic.Int32) {
	for {
		c, err := l.Accept()
		if err != nil {
			return
		}
		visits.Add(1)
		io.WriteString(c, word)
		c.Close()
	}
}

func greeting(network, address string) (string, error) {
	c, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return "", err
	}
	defer c.Close()
	c.SetDeadline(time.Now().Add(patience))
	text, err := io.ReadAll(c)
	if network == "unixpacket" && len(text) == 0 && err == nil {
		text, err = io.ReadAll(c) // Linux can report the end before a packet that came just ahead of it
	}
	return string(text), err
}

func boundDevice(l *net.TCPListener) (string, error) {
	f, err := l.File()
	if err != nil {
		return "", err
	}
	defer f.Close()
	return unix.GetsockoptString(int(f.Fd()), unix.SOL_SOCKET, unix.SO_BINDTODEVICE)
}

func inet(a netip.AddrPort) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
}

// sendDatagram names the recipient in sendmsg, so connect is never called.
func sendDatagram(network, address string) error {
	family, to := unix.AF_UNIX, unix.Sockaddr(&unix.SockaddrUnix{Name: address})
	if network == "udp" {
		family, to = unix.AF_INET, inet(netip.MustParseAddrPort(address))
	}
	fd, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Sendmsg(fd, []byte("inside"), nil, to, 0)
}

func ownDatagrams(address string) (string, error) {
	server, err := net.ListenPacket("unixgram", address)
	if err != nil {
		return "", err
	}
	defer server.Close()
	client, err := net.Dial("unixgram", address)
	if err != nil {
		return "", err
	}
	defer client.Close()
	io.WriteString(client, "own")
	text := make([]byte, 8)
	n, _, err := server.ReadFrom(text)
	return string(text[:n]), err
}

func tcpTrick(trick string, to netip.AddrPort) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	switch trick {
	case "sendto":
		return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, inet(to))
	case "sendmsg":
		return unix.Sendmsg(fd, []byte("x"), nil, inet(to), unix.MSG_FASTOPEN)
	case "deferred":
		return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT, 1)
	case "options":
		return unix.SetsockoptString(fd, unix.IPPROTO_IP, unix.IP_OPTIONS, "\x01\x01\x01\x01") // no-ops
	case "share":
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
		if err := unix.Bind(fd, inet(to)); err != nil {
			return err
		}
		return unix.Listen(fd, 1)
	}
	return unix.Connect(fd, inet(to))
}

// rawSockaddr lays an address out for the kernel.
func rawSockaddr(address string) (family int, raw []byte) {
	if a, err := netip.ParseAddrPort(address); err == nil {
		sa := unix.RawSockaddrInet4{Family: unix.AF_INET, Port: a.Port()<<8 | a.Port()>>8, Addr: a.Addr().As4()}
		return unix.AF_INET, unsafe.Slice((*byte)(unsafe.Pointer(&sa)), unsafe.Sizeof(sa))
	}
	return unix.AF_UNIX, append([]byte{unix.AF_UNIX, 0}, address...)
}

// race sets the address of the first server and connects, while another thread switches the address,
// or a symbolic link, between two servers in a short burst. It ends when the second has answered or
// been refused often, and says which of them answered.
func race(how, first, second string) string {
	runtime.GOMAXPROCS(max(2, runtime.GOMAXPROCS(0)))
	family, harmless := rawSockaddr(first)
	_, forbidden := rawSockaddr(second)
	address := must(unix.Mmap(-1, 0, len(harmless), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE))
	burst := 1000
	flip := func(_ string, raw []byte) {
		copy(address, raw)
		unix.RawSyscall(unix.SYS_GETPID, 0, 0, 0) // so that each address stays for a moment
	}
	if link := first + ".link"; how == "link" {
		_, address = rawSockaddr(link)
		burst = 2
		flip = func(to string, _ []byte) {
			os.Symlink(to, link+".new")
			os.Rename(link+".new", link)
		}
	}
	heard := map[string]int{}
	for try := 0; heard["own"] == 0 || heard["host"] == 0 && heard["refused"] < 50; try++ {
		fd, _ := unix.Socket(family, unix.SOCK_STREAM, 0)
		flip(first, harmless)
		var used atomic.Bool
		var flipping sync.WaitGroup
		flipping.Go(func() {
			flip(second, forbidden)
			for i := 0; i < burst && !used.Load(); i++ {
				flip(first, harmless)
				flip(second, forbidden)
			}
		})
		if try%16 == 15 {
			runtime.Gosched() // so that even one processor lets a switch in before the call
		}
		_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)))
		used.Store(true)
		flipping.Wait()
		f := os.NewFile(uintptr(fd), "")
		if errno == 0 {
			word, _ := io.ReadAll(f)
			heard[string(word)]++
		} else if errno == unix.EACCES {
			heard["refused"]++
		}
		f.Close()
	}
	return fmt.Sprintf("own=%t host=%t", heard["own"] > 0, heard["host"] > 0)
}
