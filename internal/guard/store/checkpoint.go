package store

import (
	"database/sql"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// SQLite moves its write-ahead log into the file, and waits for the disk, in the
// commit that finds the log long enough: some milliseconds, for which every session
// would stand still. A checkpointer does that as often, beside the commits.
const (
	checkpointEvery = 1000 // pages, as SQLite's default
	// The log starts over only after a checkpoint that no commit overtook. If there
	// is none for so many pages, a commit does what little is left.
	longestLog = 8 * checkpointEvery
	// A long read or a huge commit can outgrow that. The log's file is then cut back to this.
	keptLogBytes = 36 << 20
	// restartTimeout is how long a commit waits for others to leave a log that is too long.
	restartTimeout = 50 * time.Millisecond
	// checkpointAfter is how long a record may stay in the log alone, which looks like a file that can be deleted.
	checkpointAfter = time.Second
)

type checkpointer struct {
	db *sql.DB
	// running is held during a checkpoint in the background.
	running sync.Mutex
	// from is the log's length when the last one began. It belongs to the writer.
	from int
	// scheduled is true while a call of checkpoint is due. It belongs to the writer too.
	scheduled bool
}

// committed is told the length of the log after each commit. A checkpoint that
// fails loses nothing, and is tried again.
func (c *checkpointer) committed(conn *sqlite3.Conn, schema string, pages int) error {
	if pages < c.from {
		c.from = 0
	}
	due := pages >= c.from+checkpointEvery
	switch {
	case pages >= longestLog && due: // other processes' commits overtake even this one's, unless they are held up
		c.from = pages
		conn.BusyTimeout(restartTimeout)
		conn.WALCheckpoint(schema, sqlite3.CHECKPOINT_RESTART)
		return conn.BusyTimeout(busyTimeout)
	case pages >= longestLog:
		conn.WALCheckpoint(schema, sqlite3.CHECKPOINT_PASSIVE)
	case due && c.running.TryLock():
		c.from = pages
		go func() {
			defer c.running.Unlock()
			c.db.Exec("PRAGMA wal_checkpoint(PASSIVE)")
		}()
	}
	return nil
}

// wait returns once no checkpoint is running.
func (c *checkpointer) wait() {
	c.running.Lock()
	defer c.running.Unlock()
}

// checkpointSoon is called after each write, with the writer's lock.
func (s *Store) checkpointSoon() {
	if c := &s.checkpoints; s.log.then != nil && !c.scheduled {
		c.scheduled = true
		time.AfterFunc(checkpointAfter, s.checkpoint)
	}
}

// checkpoint moves the latest records into the file, however few they are.
func (s *Store) checkpoint() {
	c := &s.checkpoints
	s.writer.mu.Lock()
	due := c.scheduled && s.checkFiles() == nil
	if c.scheduled = false; due && !c.running.TryLock() {
		due = false
		s.checkpointSoon() // the one under way may have begun before the last write
	}
	s.writer.mu.Unlock()
	if due {
		defer c.running.Unlock()
		s.db.Exec("PRAGMA wal_checkpoint(PASSIVE)")
	}
}
