package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/guard/pin"
	"github.com/cordon/cordon/internal/guard/store"
)

type toolList struct {
	// Withheld wait for the user, and Accepted are those whose acceptance can be taken back.
	Withheld []tool   `json:"withheld"`
	Accepted []tool   `json:"accepted"`
	Pinned   []server `json:"pinned"`
}

type server struct {
	Name  string   `json:"server"`
	Tools []string `json:"tools"`
}

// toolVersion names one definition of one tool.
type toolVersion struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	Digest string `json:"digest"`
	// Poisoned is part of the name, so that nobody accepts poison that they were not told of.
	Poisoned bool `json:"poisoned"`
}

func versionOf(p store.Pin) toolVersion {
	return toolVersion{p.Server, p.Tool, pin.Digest(p), pin.Poisoned(p)}
}

type tool struct {
	toolVersion
	Why    string     `json:"why"`
	Exempt bool       `json:"exempt"`
	Time   time.Time  `json:"time"`
	Diff   []diffLine `json:"diff"`
}

type diffLine struct {
	Op   string `json:"op"`
	Text string `json:"text"`
}

func toolOf(p store.Pin) tool {
	t := tool{versionOf(p), p.Why, pin.Exempt(p), p.Time, []diffLine{}}
	if !pin.Withheld(p) {
		t.Why, p = p.Accepted, store.Pin{Pinned: p.Replaced, Offered: p.Pinned}
	}
	for _, l := range pin.Diff(p) {
		t.Diff = append(t.Diff, diffLine{string(l.Op), l.Text})
	}
	return t
}

func (c *console) tools(r *request) (toolList, error) {
	list := toolList{[]tool{}, []tool{}, []server{}}
	pins, err := r.db.Pins(r.Context(), "")
	for _, p := range pins {
		switch {
		case p.Unlisted:
			continue
		case pin.Withheld(p):
			list.Withheld = append(list.Withheld, toolOf(p))
			continue
		case p.Accepted != "":
			list.Accepted = append(list.Accepted, toolOf(p))
		}
		if n := len(list.Pinned); n == 0 || list.Pinned[n-1].Name != p.Server {
			list.Pinned = append(list.Pinned, server{Name: p.Server})
		}
		last := &list.Pinned[len(list.Pinned)-1]
		last.Tools = append(last.Tools, p.Tool)
	}
	return list, err
}

func (c *console) acceptTool(r *request) (toolVersion, error) { return c.changePin(r, pin.Approve) }

func (c *console) withdrawTool(r *request) (toolVersion, error) { return c.changePin(r, pin.Withdraw) }

// changePin changes the pin that the body names, if that is still as the page showed it.
func (c *console) changePin(r *request, change func(context.Context, *store.Store, pin.Exemptions, store.Pin) error) (toolVersion, error) {
	seen, err := decode[toolVersion](r)
	if err != nil {
		return seen, err
	}
	pins, err := r.db.Pins(r.Context(), seen.Server)
	if err != nil {
		return seen, err
	}
	err = store.ErrNotFound
	if i := slices.IndexFunc(pins, func(p store.Pin) bool { return p.Tool == seen.Tool && versionOf(p) == seen }); i >= 0 {
		err = change(r.Context(), r.db, c.Exemptions(r.db), pins[i])
	}
	if errors.Is(err, store.ErrNotFound) {
		err = refusal{http.StatusConflict, "nothing was done: the tool is no longer as this card shows it"}
	}
	return seen, err
}
