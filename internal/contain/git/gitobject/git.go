package gitobject

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
)

// tempGitDir makes a git folder with only Cordon's settings, so that git reads none of the real one's.
// The caller must remove it.
func (r *Repository) tempGitDir(extensions string) (string, error) {
	if r.options.Git == nil || r.options.Git() == "" {
		return "", errors.New("there is no git that is safe to run")
	}
	if !filepath.IsAbs(r.options.Scratch) {
		return "", errors.New("there is no scratch folder for git")
	}
	dir, err := os.MkdirTemp(r.options.Scratch, "git-")
	if err != nil {
		return "", err
	}
	if r.Format() == SHA256 {
		extensions += "objectformat = sha256\n"
	}
	config := "[core]\nrepositoryformatversion = 1\nbare = true\ncommitGraph = false\nmultiPackIndex = false\n[extensions]\n" + extensions
	if err := errors.Join(
		os.Mkdir(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600),
	); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

func (r *Repository) command(ctx context.Context, tempGitDir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.options.Git(), args...)
	cmd.Dir = tempGitDir
	cmd.Env = []string{
		"GIT_DIR=" + tempGitDir, "GIT_OBJECT_DIRECTORY=" + filepath.Join(r.dir, "objects"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_ALLOC_LIMIT=256m", // a small delta can claim any size
	}
	return cmd
}

// runGit runs git once, with links to some of the real files. Exit status 1 means "not found", and is no error.
func (r *Repository) runGit(extensions string, files []string, args ...string) (_ string, err error) {
	dir, err := r.tempGitDir(extensions)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	for _, file := range files {
		if err := os.Symlink(file, filepath.Join(dir, filepath.Base(file))); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.options.Timeout)
	defer cancel()
	cmd := r.command(ctx, dir, args...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { out.Close() })
	answer, readErr := safefile.ReadAll(out, maxListSize)
	if err = cmd.Wait(); cmd.ProcessState.ExitCode() == 1 {
		err = nil
	}
	if err := errors.Join(readErr, err); err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(answer), nil
}

// batch is a running "git cat-file --batch".
type batch struct {
	tempGitDir string
	cmd        *exec.Cmd
	kill       context.CancelFunc
	requests   io.Writer
	answers    *bufio.Reader
}

func (r *Repository) startBatch() (*batch, error) {
	dir, err := r.tempGitDir("")
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(context.Background())
	cmd := r.command(ctx, dir, "cat-file", "--batch")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	context.AfterFunc(ctx, func() { out.Close() }) // git may be a wrapper, whose child holds the pipe
	return &batch{dir, cmd, kill, in, bufio.NewReaderSize(out, 64<<10)}, nil
}

func (b *batch) stop() error {
	b.kill()
	_ = b.cmd.Wait() // the error only says that it was killed
	return os.RemoveAll(b.tempGitDir)
}

// read gives up after timeout, since a FIFO among the objects stops git for ever.
func (b *batch) read(id ID, timeout time.Duration) (Object, error) {
	defer time.AfterFunc(timeout, b.kill).Stop()
	if _, err := io.WriteString(b.requests, string(id)+"\n"); err != nil {
		return Object{}, fmt.Errorf("asking git: %w", err)
	}
	line, err := b.answers.ReadSlice('\n')
	if err != nil {
		return Object{}, fmt.Errorf("git gave no answer: %w", err)
	}
	fields := strings.Fields(string(line))
	if len(fields) == 2 && fields[1] == "missing" {
		return Object{}, ErrMissing
	}
	if len(fields) != 3 {
		return Object{}, ErrMalformed
	}
	size, err := strconv.ParseUint(fields[2], 10, 64)
	if err != nil || size > MaxSize {
		return Object{}, ErrTooLarge
	}
	content := make([]byte, size+1) // with a newline
	if _, err := io.ReadFull(b.answers, content); err != nil {
		return Object{}, fmt.Errorf("git gave half an answer: %w", err)
	}
	return Object{fields[1], content[:size]}, nil
}
