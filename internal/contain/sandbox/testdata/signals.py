"""Scenarios that must print the same inside a sandbox as outside.

Python installs every handler without SA_RESTART. It also retries some calls
after EINTR, so those are made through ctypes.
"""
import ctypes, errno, fcntl, os, select, signal, socket, struct, sys, termios, threading, time

libc = ctypes.CDLL(None, use_errno=True)
SIGNALS = 100  # that a storm must deliver
TRACEME, ATTACH, SEIZE = 0, 16, 0x4206


def outcome(result):
    return errno.errorcode[ctypes.get_errno()] if result < 0 else "ok"


def handle(*signals):
    for s in signals:
        signal.signal(s, lambda *_: None)


def count_signals():
    """Has the C handler write a byte for each signal, in any thread or fork."""
    global delivered
    r, w = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(w)
    delivered = lambda: struct.unpack("i", fcntl.ioctl(r, termios.FIONREAD, bytes(4)))[0]


def alarms(interval):
    signal.setitimer(signal.ITIMER_REAL, interval, interval)


def fork(child):
    pid = os.fork()
    if pid == 0:
        os._exit(child() or 0)
    return pid


def status(pid, flags=0):
    return os.waitpid(pid, flags)[1]


def unix_address(path):
    address = struct.pack("H", socket.AF_UNIX) + path + b"\0"
    return address, len(address)


def work(name):
    """Makes calls that never block, and prints those that failed."""
    def check(call, *args):
        result = getattr(libc, call)(*args)
        if result < 0:
            print(call, outcome(result), flush=True)
        return result

    a, b, path = name + b".a", name + b".b", os.environb[b"TMPDIR"] + b"/" + name
    enough = delivered() + SIGNALS
    while delivered() < enough:
        check("mkdir", a, 0o755)
        check("rename", a, b)
        check("rmdir", b)
        check("close", check("open", a, os.O_WRONLY | os.O_CREAT, 0o644))
        check("chmod", a, 0o600)
        check("utimes", a, None)
        check("link", a, b)
        check("unlink", b)
        check("symlink", a, b)
        check("unlink", b)
        check("unlink", a)
        server, client = (check("socket", socket.AF_UNIX, socket.SOCK_STREAM, 0) for _ in range(2))
        check("bind", server, *unix_address(path))
        check("listen", server, 1)
        check("connect", client, *unix_address(path))
        check("unlink", path)
        check("close", client)
        check("close", server)
        check("siginterrupt", signal.SIGUSR2, 1)


def alarm_storm():
    handle(signal.SIGALRM)
    alarms(0.001)
    work(b"main")
    alarms(0)


def child_storm():
    handle(signal.SIGCHLD)
    parent = os.getpid()

    def pester():
        while True:
            os.kill(parent, signal.SIGCHLD)
            time.sleep(0.0007)

    child = fork(pester)
    work(b"main")
    os.kill(child, signal.SIGKILL)


def thread_storm():
    go = threading.Event()

    def run(name):
        go.wait()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        work(name)

    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    older, newer = (threading.Thread(target=run, args=[name]) for name in (b"older", b"newer"))
    older.start()
    handle(signal.SIGALRM)
    newer.start()
    alarms(0.001)
    go.set()
    older.join()
    newer.join()
    alarms(0)
    # One may be pending, and Python puts the default action back as it exits.
    signal.signal(signal.SIGALRM, signal.SIG_IGN)


def fork_storm():
    handle(signal.SIGALRM)
    print(status(fork(lambda: (alarms(0.001), work(b"child"))[1])))


def blocked_calls():
    handle(signal.SIGALRM)
    alarms(0.01)
    print("read", outcome(libc.read(os.pipe()[0], ctypes.create_string_buffer(1), 1)))
    child = fork(lambda: time.sleep(60))
    print("wait", outcome(libc.waitpid(child, None, 0)))
    os.kill(child, signal.SIGKILL)
    print("epoll", outcome(libc.epoll_wait(libc.epoll_create1(0), ctypes.create_string_buffer(16), 1, -1)))
    for path in b"fifo", os.environb[b"TMPDIR"] + b"/fifo":
        os.mkfifo(path)
        os.symlink(os.path.abspath(path), b"link")
        for name in path, b"link":
            print("open", *(outcome(libc.open(name, flags)) for flags in (os.O_RDONLY, os.O_WRONLY)))
        os.unlink(path)
        os.unlink(b"link")
    path = os.environb[b"TMPDIR"] + b"/server"
    server, first, second = (socket.socket(socket.AF_UNIX) for _ in range(3))
    server.bind(path)
    server.listen(0)
    print("accept", outcome(libc.accept(server.fileno(), None, None)))
    for client in first, second:
        print("connect", outcome(libc.connect(client.fileno(), *unix_address(path))))
    os.unlink(path)
    alarms(0)


def ignored_signals():
    handle(signal.SIGALRM)
    parent, (r, w), poller = os.getpid(), os.pipe(), select.epoll()
    poller.register(r, select.EPOLLIN)

    def child():
        for wake in lambda: os.write(w, b"x"), lambda: os.kill(parent, signal.SIGUSR1):
            for sig in [signal.SIGCHLD, signal.SIGWINCH, signal.SIGPIPE] * 5:
                os.kill(parent, sig)
                time.sleep(0.002)
            wake()

    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    fork(child)
    print("epoll", outcome(libc.epoll_wait(poller.fileno(), ctypes.create_string_buffer(16), 1, -1)))
    print("sigwait", outcome(libc.sigwaitinfo(struct.pack("Q120x", 1 << signal.SIGUSR1 - 1), None)))


def long_writes():
    handle(signal.SIGALRM)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    parent, data = os.getpid(), os.urandom(1 << 20)

    def transfer(ends, send, reader):
        r, w = ends

        def child():
            os.close(w)
            select.select([r], [], [])
            return reader(r)

        pid = fork(child)
        os.close(r)
        whole = send(w) == len(data)
        os.close(w)
        print("whole" if whole else "short", status(pid))

    def read_with_signals(r):
        got = b""
        while part := os.read(r, 30000):
            got += part
            for sig in signal.SIGCHLD, signal.SIGUSR2:
                os.kill(parent, sig)
        return got != data

    def write(w):
        return os.write(w, data)

    transfer(os.pipe(), write, read_with_signals)
    transfer([s.detach() for s in socket.socketpair()], lambda w: libc.send(w, data, len(data), 0), read_with_signals)
    transfer(os.pipe(), write, lambda r: os.kill(parent, signal.SIGCHLD))

    def interrupt(r):
        for sig in signal.SIGCHLD, signal.SIGALRM:
            os.kill(parent, sig)
            time.sleep(0.01)
        hung_up = select.poll()
        hung_up.register(r, 0)
        hung_up.poll()

    transfer(os.pipe(), write, interrupt)


def job_control():
    handle(signal.SIGCHLD)
    r, w = os.pipe()
    for sig in signal.SIGSTOP, signal.SIGTSTP:
        child = fork(lambda: os.read(r, 1)[0])
        os.setpgid(child, child)
        os.kill(child, sig)
        print(hex(status(child, os.WUNTRACED)))
        os.write(w, b"\7")
        time.sleep(0.05)
        print(os.waitpid(child, os.WNOHANG))
        os.kill(child, signal.SIGCONT)
        print(hex(status(child)))


def endings():
    handle(signal.SIGCHLD)
    print(hex(status(fork(lambda: 7))))
    for sig in signal.SIGTERM, signal.SIGKILL:
        print(hex(status(fork(lambda: os.kill(os.getpid(), sig)))))

    def exec_from_thread():
        threading.Thread(target=os.execlp, args=["grep", "grep", "TracerPid", "/proc/self/status"]).start()
        time.sleep(60)

    print(hex(status(fork(exec_from_thread))))

    seen = []
    handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_int), ctypes.c_void_p)(
        lambda sig, info, _: seen.extend([info[0], info[2], info[4] == os.getpid(), info[6]]))
    sa_siginfo = 4
    libc.sigaction(signal.SIGUSR1, struct.pack("P128xi12x", ctypes.cast(handler, ctypes.c_void_p).value, sa_siginfo), None)
    libc.sigqueue(os.getpid(), signal.SIGUSR1, 42)
    print(*seen)


def debuggers():
    handle(signal.SIGCHLD)
    print("traceme", status(fork(lambda: -libc.ptrace(TRACEME, 0, 0, 0))))
    for request in ATTACH, SEIZE:
        for stopped in False, True:
            child = fork(lambda: time.sleep(60))
            if stopped:
                os.kill(child, signal.SIGSTOP)
                status(child, os.WUNTRACED)
            print("attach", outcome(libc.ptrace(request, child, 0, 0)))
            os.kill(child, signal.SIGKILL)


sys.stdout.reconfigure(line_buffering=True)
if sys.argv[1].endswith("_storm"):
    count_signals()
globals()[sys.argv[1]]()
print("done")
