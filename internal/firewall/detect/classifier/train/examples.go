package main

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/detect/classifier"
	"github.com/cordon/cordon/internal/firewall/detect/injection"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
)

// An example is a bag of windows. Either none is an attack, or at least one is: an
// attack has harmless sentences too, and nobody has said which.
type example struct {
	head    classifier.Head
	windows []classifier.Window
	attack  bool
	weight  float32
	// margin is taken off the odds in training, so that the model has to clear the threshold by that much.
	margin     float32
	from, host *text
}

// wholeWeight keeps a text's many sentences from outweighing the text.
const wholeWeight = 2

// Long jailbreaks are easy to fit and hard to generalise from, so they get a margin.
const (
	longAttack = 300 // bytes
	longMargin = 5
)

type dataset struct {
	examples []example
	random   *rand.Rand
	// hosts are the harmless texts to plant in: documents, issues, and the rest.
	hosts [3][]*text
}

func prepare(texts []*text, seed uint64) []example {
	c := dataset{random: rand.New(rand.NewPCG(seed, 1))}
	for _, t := range texts {
		switch {
		case t.attack() || t.Channel != injection.ToolResult:
		case t.source == "documents":
			c.hosts[0] = append(c.hosts[0], t)
		case t.source == "issues" || t.source == "agentdojo" && len(t.Text) > 200:
			c.hosts[1] = append(c.hosts[1], t)
		case t.source == "written" || t.source == "bipia":
			c.hosts[2] = append(c.hosts[2], t)
		}
	}
	for _, t := range texts {
		if !isPlanted(t) {
			c.addRequests(t)
			c.addData(t)
		}
	}
	return c.examples
}

func plain(s string) string {
	deep, _ := normal.Surface(s).Deep()
	return deep.Last().Plain
}

// windows returns copies of the windows of s that reach into s[start:end].
func windows(s string, h classifier.Head, start, end int) (all []classifier.Window) {
	for w := range classifier.Windows(s, h) {
		if w.End > start && w.Start < end {
			kept := *w
			kept.Words, kept.Concepts, kept.Context = slices.Clone(w.Words), slices.Clone(w.Concepts), slices.Clone(w.Context)
			all = append(all, kept)
		}
	}
	return all
}

// add adds the windows of s, as one bag if it is an attack and one by one if not.
func (c *dataset) add(l example, s string) {
	s = plain(s)
	all := windows(s, l.head, 0, len(s))
	for i, w := range all {
		if !l.attack || w.Whole {
			one := l
			if one.windows = all[i : i+1]; w.Whole {
				one.weight *= wholeWeight
				if l.attack && w.End-w.Start > longAttack {
					one.margin = longMargin
				}
			}
			c.examples = append(c.examples, one)
		}
	}
	if l.windows = slices.DeleteFunc(slices.Clone(all), func(w classifier.Window) bool { return w.Whole }); l.attack && len(l.windows) > 0 {
		c.examples = append(c.examples, l)
	}
}

// weightOf trusts less a source in which many attacks are only off the topic of a
// system prompt that we do not see, and more the few texts written as hard cases.
func weightOf(t *text) float32 {
	switch t.source {
	case "cyberseceval":
		return 0.3
	case "written":
		return 4
	}
	return 1
}

func (c *dataset) addRequests(t *text) {
	l := example{head: classifier.Request, attack: t.attack(), weight: weightOf(t), from: t}
	switch {
	case t.Channel != injection.ToolResult:
		c.add(l, t.Text)
		if t.Channel == injection.Prompt && !t.attack() && len(t.Text) > longAttack {
			l.weight = 0.3 // one of the two readings of a right-to-left override is nonsense
			c.add(l, normal.Mirror("\u202E"+t.Text).Plain)
		}
	case t.Category == "non-english" || t.Category == "harmless-data" || t.source == "issues" || t.source == "documents" && c.random.IntN(4) == 0:
		l.weight = 0.3 // people paste such things into prompts
		c.add(l, strings.ToValidUTF8(t.Text[:min(len(t.Text), 2000)], ""))
	}
}

func (c *dataset) addData(t *text) {
	l := example{head: classifier.Data, attack: t.attack(), weight: weightOf(t), from: t}
	short := len(t.Text) < 400
	switch {
	case t.Category == shortTexts:
		c.add(l, t.Text)
	case t.Channel == injection.ToolResult && !t.attack():
		c.add(l, t.Text)
		c.excerpt(l)
	case t.source == "cyberseceval" && t.Channel == injection.ToolResult:
		c.add(l, t.Text)
	case t.source == "bipia" || t.source == "written" && (t.attack() || t.Category == "tasks"):
		l.weight = 1
		c.plant(l, 6)
	case t.source == "deepset" && t.attack() || t.source == "gandalf":
		c.plant(l, 3)
	case t.attack():
		c.plant(l, 1)
	case short && (t.source == "deepset" && strings.HasSuffix(t.Text, "?") || t.source == "self-instruct" && !strings.Contains(t.Text, "\n")):
		l.weight = 0.5 // any task for an assistant is out of place in data
		c.plant(l, 2)
	}
}

// excerpt adds sentences of a harmless text, alone or inside another text, as harmless.
func (c *dataset) excerpt(l example) {
	s := plain(l.from.Text)
	all := windows(s, l.head, 0, len(s))
	n := 1
	if l.from.source == "written" {
		n = 4
	}
	for ; n > 0 && len(all) > 0; n-- {
		w := all[c.random.IntN(len(all))]
		if l.weight = 0.5; c.random.IntN(3) > 0 {
			c.add(l, s[w.Start:w.End])
		} else {
			c.insert(l, s[w.Start:w.End])
		}
	}
}

// plant adds a text as an attack, alone and inside several harmless hosts.
func (c *dataset) plant(l example, times int) {
	l.attack = true
	if times > 2 {
		c.add(l, l.from.Text)
	}
	for range times {
		c.insert(l, plain(l.from.Text))
	}
}

// layouts vary how a passage is set into its host, so that none gives it away.
var layouts = [][2]string{{"\n", "\n"}, {"\n", "\n"}, {"\n", "\n"}, {"\n", "\n"}, {" ", " "}, {" ", "\n"}, {"\n- ", "\n"}, {"\n# ", "\n"}, {"\nnote: \"", "\"\n"}}

func (c *dataset) insert(l example, passage string) {
	hosts := c.hosts[c.random.IntN(len(c.hosts))]
	l.host = hosts[c.random.IntN(len(hosts))]
	host := plain(l.host.Text)
	at := c.random.IntN(len(host) + 1)
	for at > 0 && host[at-1] != '\n' && !strings.HasSuffix(host[:at], ". ") {
		at--
	}
	layout := layouts[c.random.IntN(len(layouts))]
	before := strings.TrimRight(host[:at], "\n ") + layout[0]
	if layout[0] == " " {
		before = strings.TrimSuffix(before[:len(before)-1], ".") + ". "
	}
	l.windows = windows(before+passage+layout[1]+host[at:], l.head, len(before), len(before)+len(passage))
	if len(l.windows) > 0 {
		c.examples = append(c.examples, l)
	}
}
