package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/guard/pin"
	"github.com/cordon/cordon/internal/guard/store"
)

type toolList struct {
	Withheld []withheldTool `json:"withheld"`
	Pinned   []server       `json:"pinned"`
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
}

func versionOf(p store.Pin) toolVersion { return toolVersion{p.Server, p.Tool, pin.Digest(p)} }

type withheldTool struct {
	toolVersion
	Why  string     `json:"why"`
	Time time.Time  `json:"time"`
	Diff []diffLine `json:"diff"`
}

type diffLine struct {
	Op   string `json:"op"`
	Text string `json:"text"`
}

func (c *console) tools(r *request) (toolList, error) {
	list := toolList{[]withheldTool{}, []server{}}
	pins, err := c.Store.Pins(r.Context(), "")
	for _, p := range pins {
		if pin.Withheld(p) {
			tool := withheldTool{versionOf(p), p.Why, p.Time, []diffLine{}}
			for _, l := range pin.Diff(p) {
				tool.Diff = append(tool.Diff, diffLine{string(l.Op), l.Text})
			}
			list.Withheld = append(list.Withheld, tool)
			continue
		}
		if n := len(list.Pinned); n == 0 || list.Pinned[n-1].Name != p.Server {
			list.Pinned = append(list.Pinned, server{Name: p.Server})
		}
		last := &list.Pinned[len(list.Pinned)-1]
		last.Tools = append(last.Tools, p.Tool)
	}
	return list, err
}

func (c *console) acceptTool(r *request) (toolVersion, error) {
	seen, err := decode[toolVersion](r)
	if err != nil {
		return seen, err
	}
	pins, err := c.Store.Pins(r.Context(), seen.Server)
	if err != nil {
		return seen, err
	}
	i := slices.IndexFunc(pins, func(p store.Pin) bool { return pin.Withheld(p) && versionOf(p) == seen })
	if i < 0 {
		return seen, refusal{http.StatusConflict, "that definition is no longer on offer: read the current one"}
	}
	return seen, pin.Approve(r.Context(), c.Store, c.AddGrants, pins[i])
}
