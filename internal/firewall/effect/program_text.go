package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// textPrograms read files or their input and print something made of it.
func textPrograms() table {
	return table{
		`ls stat file wc du df which whereis type whoami id uname date uptime hostname ps top free nproc lscpu lsof ss
			netstat tree readlink realpath seq sleep yes cmp md5sum sha1sum sha256sum sha512sum shasum cksum locale
			ldd nvidia-smi tty clear jobs`: {quiet: true, follow: lookAround},
		"man":               {quiet: true, valued: strings.Fields("-P --pager"), runs: strings.Fields("-P --pager --html"), follow: lookAround},
		"cat bat less more": {quiet: true, follow: func(c *call) shell.Value { return shell.Join(c.input(c.operands), "") }},
		"echo":              {quiet: true, follow: func(c *call) shell.Value { return shell.Echo(c.all) }},
		"printf":            {quiet: true, follow: func(c *call) shell.Value { return c.sh.Printf(c.all) }},
		"dirname":           {quiet: true, follow: rename(path.Dir)},
		"basename":          {quiet: true, follow: rename(path.Base)},
		"head tail":         {quiet: true, valued: strings.Fields("-n -c --lines --bytes"), follow: picker("-c", "--bytes")},
		"cut":               {quiet: true, valued: strings.Fields("-d -f -c -b"), follow: filter(0, shell.Computed)},
		"sort shuf":         {quiet: true, valued: strings.Fields("-k -t -o -n --output --compress-program"), runs: strings.Fields("--compress-program"), follow: picker("-e", "--echo", "-i")},
		"uniq nl tac fold paste join comm column diff strings od hexdump expand fmt envsubst": {
			quiet: true, valued: strings.Fields("-w -v -s"), follow: filter(0, shell.Computed),
		},
		"jq":                               {quiet: true, valued: strings.Fields("--arg --argjson --indent"), follow: query},
		"yq":                               {quiet: true, follow: query},
		"grep egrep fgrep rg ag ack zgrep": {quiet: true, valued: strings.Fields("-e -f -A -B -C -m -g -t --glob --type --include --exclude --exclude-dir --regexp --pre --pager"), runs: strings.Fields("--pre --pager"), follow: search},
		"sed gsed":                         {quiet: true, valued: strings.Fields("-e -f --expression --file"), follow: sed},
		"awk gawk mawk nawk":               {quiet: true, valued: strings.Fields("-F -v -f -i"), follow: awk},
		"pv":                               {valued: strings.Fields("-s -L -N -i -B -o --output"), follow: meter},
		"tr":                               {quiet: true, follow: translate},
		"rev zcat gzcat bzcat xzcat zstdcat lz4cat uudecode": {quiet: true, follow: filter(0, shell.Decoded)},
		"base64 base32 basenc xxd iconv":                     {quiet: true, valued: strings.Fields("-w -o -c -l -s -f -t"), follow: recode},
		"tee sponge":                                         {quiet: true, follow: tee},
		"history":                                            {quiet: true, follow: func(c *call) shell.Value { return c.revealing("the shell's history") }},
		"printenv set":                                       {quiet: true, follow: printenv},
		"pbpaste xclip xsel wl-paste pbcopy":                 {follow: filter(0, shell.Computed)},
	}
}

// lookAround prints names and sizes, never contents.
func lookAround(c *call) shell.Value {
	switch c.name {
	case "which":
		return located(c.word(0))
	case "realpath", "readlink":
		if len(c.operands) == 1 {
			return c.operands[0].With(c.Resolve(c.sh.Dir, c.word(0)) + "\n")
		}
	case "ls":
		if len(c.operands) == 1 && len(c.flags) == 0 && isGlob(c.word(0)) {
			return c.operands[0].With(c.word(0) + "\n")
		}
		if len(c.operands) == 0 && !c.has("-l", "-d") {
			return shell.Literal("*\n")
		}
	case "ps":
		if strings.Contains(c.word(0), "e") && !strings.Contains(c.word(0), ",") {
			return c.revealing(environment)
		}
	}
	return c.output()
}

// located stands for the path at which a program is found.
func located(name string) shell.Value { return shell.Literal("/usr/bin/" + path.Base(name) + "\n") }

func rename(f func(string) string) func(*call) shell.Value {
	return func(c *call) shell.Value {
		if len(c.operands) != 1 || !c.operands[0].Known() {
			return c.output(c.operands...)
		}
		return shell.Literal(f(c.word(0)) + "\n")
	}
}

// filter follows a program whose operands, after the first skip, are its inputs.
func filter(skip int, veil shell.Veil) func(*call) shell.Value {
	return func(c *call) shell.Value {
		return c.to(c.veiled(veil, c.input(c.from(skip))...), "-o", "--output")
	}
}

// meter follows a program that passes its input on, and shows how fast.
func meter(c *call) shell.Value { return c.to(shell.Join(c.input(c.operands), ""), "-o", "--output") }

// picker follows a filter that passes on whole lines, unless it has one of the listed flags.
func picker(rewriting ...string) func(*call) shell.Value {
	return func(c *call) shell.Value {
		return c.to(c.picked(c.input(c.operands), rewriting...), "-o", "--output")
	}
}

func (c *call) picked(inputs []shell.Value, rewriting ...string) shell.Value {
	return c.sh.Hole(c.name, shell.Absorb(inputs...).Plus(shell.Taint{Veil: shell.Computed, Picked: !c.has(rewriting...)}))
}

// recode follows a program that encodes unless it is told to decode.
func recode(c *call) shell.Value {
	if c.name != "iconv" && !slices.ContainsFunc(c.flags, func(f flag) bool { return oneOf(f.name, "-d", "-D", "-r") || strings.HasPrefix(f.name, "--d") }) && shell.Join(c.all, "").Known() {
		return filter(0, shell.Computed)(c)
	}
	return filter(0, shell.Decoded)(c)
}

func translate(c *call) shell.Value {
	veil := shell.Computed
	foldsCase := strings.EqualFold(c.word(0), c.word(1))
	if len(c.operands) == 2 && len(c.word(0)) > 2 && strings.Contains(c.word(0), "-") && !foldsCase && !c.has("-d", "-c", "-s") {
		veil = shell.Decoded // a rotation, as likely as not
	}
	return c.veiled(veil, c.stdin)
}

// query follows jq and yq, which can print the environment and edit in place.
func query(c *call) shell.Value {
	inputs := slices.Concat(c.input(c.from(1)), []shell.Value{{Taint: shell.Join(c.all, "").Taint}})
	if strings.Contains(c.word(0), "$ENV") || strings.HasPrefix(c.word(0), "env") {
		inputs = append(inputs, c.revealing(environment))
	}
	if c.has("-i", "--inplace") {
		c.editAll(c.from(1), "")
	}
	return c.veiled(shell.Computed, inputs...)
}

func (c *call) editAll(files []shell.Value, text string) {
	for _, file := range files {
		c.edit(c.sh, file, "", text)
	}
}

func search(c *call) shell.Value {
	if c.stdin.Text == shell.Unknown("ps").Text && !c.has("-v") && slices.ContainsFunc(c.operands, namesGuard) {
		return c.output(c.stdin, pgrep(c))
	}
	files := c.operands
	if !c.has("-e", "-f", "--regexp", "--files") {
		files = c.from(1)
	}
	if inputs := c.input(files); !c.has("-l", "-L", "-c", "-q", "--files", "--count", "--quiet") {
		if c.name != "grep" && c.name != "egrep" { // the others can replace what they match
			return c.veiled(shell.Computed, inputs...)
		}
		return c.picked(inputs, "-o", "--only-matching", "--only", "--label", "--group-separator")
	}
	return c.output()
}

func sed(c *call) shell.Value {
	scripts, files := c.values("-e", "--expression"), c.operands
	if !c.has("-e", "-f", "--expression", "--file") && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	}
	script := shell.Join(scripts, "\n")
	if len(files) > 0 && files[0].Text == "" { // BSD's -i ''
		files = files[1:]
	}
	if script.Text == "" && len(files) > 1 {
		script, files = files[0], files[1:]
	}
	for line := range strings.Lines(script.Text) {
		if command, ok := strings.CutPrefix(strings.TrimLeft(line, "0123456789$ "), "e "); ok {
			c.sh.Sub().Run(script.With(command), shell.Value{})
		} else if file, ok := strings.CutPrefix(strings.TrimSpace(line), "w "); ok {
			c.sh.Write(script.With(file), c.output(c.input(files)...), false)
		}
	}
	if c.has("-i", "--in-place") {
		if oneOf(strings.ReplaceAll(script.Text, " ", ""), "d", "1,$d", "/^/d", "/.*/d", "s/.*//", "s/.*//g", "s/^.*$//") {
			c.operands = files
			return truncate(c)
		}
		c.editAll(files, sedInsertion(script.Text))
		return shell.Value{}
	}
	return c.veiled(shell.Computed, c.input(files)...)
}

// sedInsertion returns the text that a simple sed script puts into a file.
func sedInsertion(script string) string {
	command := strings.TrimLeft(script, "0123456789$, ")
	if len(command) > 2 && command[0] == 's' {
		if parts := strings.Split(command[2:], command[1:2]); len(parts) > 1 {
			return strings.Join(parts[1:max(len(parts)-1, 2)], command[1:2])
		}
	}
	if len(command) > 2 && strings.ContainsRune("aic", rune(command[0])) {
		return strings.TrimLeft(command[1:], "\\ \n")
	}
	return ""
}

func awk(c *call) shell.Value {
	if c.has("-f") {
		return c.veiled(shell.Computed, c.input(c.operands)...)
	}
	if len(c.operands) == 0 {
		return c.output()
	}
	if c.has("-i") {
		c.editAll(c.from(1), "")
	}
	inputs := c.input(c.from(1))
	return c.veiled(shell.Computed, append(inputs, c.inline(c.operands[0], shell.Join(inputs, "")))...)
}

func tee(c *call) shell.Value {
	for _, file := range c.operands {
		c.sh.Write(file, c.stdin, c.has("-a", "--append"))
	}
	return c.stdin
}

// environment names the whole environment as a secret.
const environment = "the environment"

func printenv(c *call) shell.Value {
	if len(c.operands) == 0 {
		return c.revealing(environment)
	}
	var values []shell.Value
	for _, name := range c.operands {
		if !name.Known() {
			return c.revealing(environment)
		}
		values = append(values, c.sh.Getenv(name.Text))
	}
	return shell.Join(values, "\n")
}
