// Package restart keeps signals from failing system calls that only the sandbox
// makes interruptible.
//
// A trapped call waits for the supervisor, and a signal that comes before the
// supervisor has received it ends that wait. Under a handler without SA_RESTART
// the call then fails with EINTR, even if it is one like mkdir, which no program
// tries again. Forcing SA_RESTART would be wrong too: such programs count on
// EINTR from a blocked read.
//
// So a process that installs such a handler is traced, with its threads and
// forks, until it executes another program. It stops at signals, not at system
// calls. If a signal ended a call that would not have blocked, the call is made
// again after the handler, as if the signal had come a moment earlier.
//
// Tracing has an effect of its own: a signal that is ignored still wakes the
// thread. That is undone too, except that an epoll_wait or the like with a time
// limit fails with EINTR, and a writev or sendmsg that blocked can end early.
//
// None of this is part of the boundary: a restarted call passes the filter
// again, and a process that cannot be traced runs on without.
package restart
