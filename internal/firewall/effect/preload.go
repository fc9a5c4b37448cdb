package effect

import (
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// This file follows code that a program is made to run before its own.

// preloadFlags name a module that Node.js, Bun or Ruby loads first.
var preloadFlags = strings.Fields("-r --require --import --loader --experimental-loader --preload")

// checkEnvironment follows the variables that make any program run other code.
func (c *call) checkEnvironment() {
	for _, name := range [...]string{"BASH_ENV", "LD_PRELOAD", "NODE_OPTIONS", "RUBYOPT"} {
		value, ok := c.sh.Lookup(name)
		if !ok || value.Text == "" {
			continue
		}
		child := c.sh.Sub()
		child.Set(name)
		switch name {
		case "BASH_ENV":
			child.Run(child.Read(value, shell.Value{}), shell.Value{})
		case "LD_PRELOAD":
			child.Readable(child.Read(value, shell.Value{}))
		case "NODE_OPTIONS":
			c.interpreterOptions("node", child, value)
		case "RUBYOPT":
			c.interpreterOptions("ruby", child, value)
		}
	}
}

// interpreterOptions follows flags that reach an interpreter through a variable.
func (c *call) interpreterOptions(name string, sh *shell.Shell, options shell.Value) {
	if !sh.Spend(len(options.Text)) || !sh.Readable(options) {
		return
	}
	run := &call{analyzer: c.analyzer, sh: sh, name: name, run: c.run}
	for _, word := range splitOptions(options.Text) {
		run.all = append(run.all, options.With(word))
	}
	run.parse(program{valued: preloadFlags})
	run.preload()
}

// splitOptions cuts text into words as Node.js does NODE_OPTIONS: only double quotes group.
func splitOptions(text string) []string {
	var (
		words  []string
		word   []byte
		quoted bool
	)
	for i := 0; i <= len(text); i++ {
		switch {
		case i == len(text), text[i] == ' ' && !quoted:
			if len(word) > 0 {
				words, word = append(words, string(word)), word[:0]
			}
		case text[i] == '"':
			quoted = !quoted
		case text[i] == '\\' && quoted && i+1 < len(text):
			i++
			word = append(word, text[i])
		default:
			word = append(word, text[i])
		}
	}
	return words
}

// preload follows the modules that flags name, if they stand in the flag, come
// from the network or were written by the session.
func (c *call) preload() {
	for _, module := range c.values(preloadFlags...) {
		if !c.sh.Spend(256 + len(module.Text)) {
			return
		}
		switch media, code, _ := strings.Cut(module.Text, ","); {
		case strings.HasPrefix(strings.ToLower(media), "data:"):
			if plain, err := url.PathUnescape(code); err != nil || strings.Contains(strings.ToLower(media), "base64") {
				c.Unreadable("decoded code")
			} else {
				c.inline(module.With(plain), shell.Value{})
			}
		case strings.HasPrefix(module.Text, "http://"), strings.HasPrefix(module.Text, "https://"):
			c.contact(event.Fetch, module)
			c.Unreadable("downloaded code")
		default:
			c.writtenModule(module.With(strings.TrimPrefix(module.Text, "file://")))
		}
	}
}

// writtenModule follows a file that the session wrote, whose extension a loader may add.
func (c *call) writtenModule(module shell.Value) {
	for _, extension := range [...]string{"", ".js", ".ts", ".rb"} {
		if file := module.With(module.Text + extension); c.writtenText(c.sh.Dir, file.Text) != "" {
			script := *c // runScript parses arguments of its own
			script.runScript(file, nil, false)
		}
	}
}
