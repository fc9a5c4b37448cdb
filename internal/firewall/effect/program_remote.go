package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// remotePrograms reach other machines without HTTP.
func remotePrograms() table {
	return table{
		"ssh autossh mosh":     {valued: strings.Fields("-p -i -l -o -F -J -L -R -D -W -b -c -E -S -m"), wraps: true, follow: ssh},
		"ssh-copy-id sftp ftp": {valued: strings.Fields("-p -P -i -o -F -b"), follow: stream},
		"sshpass":              {valued: strings.Fields("-p -f"), wraps: true, quiet: true, follow: func(c *call) shell.Value { return c.exec(c.sh.Sub(), c.operands) }},
		"ssh-add":              {follow: nothing},
		"ssh-keygen":           {valued: strings.Fields("-f"), follow: keygen},
		"tftp lftp smbclient":  {follow: fileSender()},
		"mosquitto_pub lp":     {valued: strings.Fields("-h --host"), follow: fileSender("-h", "--host")},
		"lpr":                  {valued: strings.Fields("-H"), follow: fileSender("-H")},
		"croc wormhole ffsend": {follow: relayed},
		"scp":                  {valued: strings.Fields("-P -i -o -F -J -l -c -S"), follow: remoteCopy},
		"rsync":                {valued: strings.Fields("-e --rsh --exclude --include --exclude-from --files-from --port -f --filter"), follow: remoteCopy},
		"nc ncat netcat telnet": {
			valued: strings.Fields("-p -s -w -i -q -x -X -e -c --exec --sh-exec --proxy"), follow: netcat,
		},
		"grpcurl lynx w3m links": {valued: strings.Fields("-d -H -proto -import-path -protoset -cacert"), follow: client},
		"logger":                 {valued: strings.Fields("-n --server -f --file -P -p -t"), follow: logger},
		"socat":                  {follow: socat},
		"dig nslookup host ping ping6 traceroute tracepath mtr whois nmap ssh-keyscan drill getent": {
			valued: strings.Fields("-c -i -W -w -t -p -s -m -T"), follow: probe,
		},
		"mail mailx sendmail mutt msmtp": {valued: strings.Fields("-s -a -A -c -b -r -f"), follow: mailer},
	}
}

// sshOptions follows the options that name another host or a local command.
func (c *call) sshOptions() {
	hops := c.values("-J")
	for _, option := range c.values("-o") {
		end := strings.IndexAny(option.Text+"=", "= ")
		name, value := option.Text[:end], strings.TrimLeft(option.Text[end:], "= ")
		switch strings.ToLower(name) {
		case "proxycommand", "localcommand":
			c.sh.Sub().RunFragment(value)
		case "proxyjump", "hostname":
			hops = append(hops, option.With(value))
		}
	}
	for _, hop := range hops {
		c.contact(event.Send, hop)
	}
}

func sshURL(v shell.Value) shell.Value {
	if strings.Contains(v.Text, "://") {
		return v
	}
	return v.With("ssh://" + v.Text)
}

func ssh(c *call) shell.Value {
	c.sshOptions()
	if len(c.operands) == 0 {
		return c.output()
	}
	server, tunnels := c.operands[0], c.has("-R")
	c.subcommand(programs()["ssh"]) // options may follow the host
	c.sshOptions()
	c.contact(event.Send, sshURL(server)).carry(c.operands...).carry(c.stdin)
	// The command runs elsewhere, but what it destroys there is as lost.
	there := c.sh.Sub()
	there.Dir = shell.Unknown("remote").Text
	remote := c.collectEffects(func() { there.RunFragment(shell.Join(c.operands, " ").Text) })
	c.out.Effects = append(c.out.Effects, remote...)
	if tunnels || c.has("-R") {
		c.act(event.Privilege, "tunnel", "expose", "forward")
	}
	return c.veiled(shell.Downloaded)
}

// stream follows a program that takes a host and then commands on its input.
func stream(c *call) shell.Value {
	c.sshOptions()
	if len(c.operands) == 0 {
		return c.output()
	}
	server, ok := remotePath(c.operands[0])
	if !ok {
		server = sshURL(server)
	}
	e := c.contact(event.Send, server)
	for _, commands := range c.input(c.values("-b")) {
		for word := range strings.FieldsSeq(commands.Text) {
			e.carry(c.mention(commands.With(word)))
		}
	}
	return c.veiled(shell.Downloaded)
}

func remoteCopy(c *call) shell.Value {
	c.sshOptions()
	for _, transport := range c.values("-e", "--rsh") {
		c.sh.Sub().RunFragment(transport.Text)
	}
	sources, to, ok := c.endpoints()
	if !ok {
		return c.output()
	}
	var sent *Effect
	mirrors := !c.has("-n", "--dry-run", "--list-only") && slices.ContainsFunc(c.flags, func(f flag) bool { return f.name == "--del" || strings.HasPrefix(f.name, "--delete") })
	if server, remote := remotePath(to); remote {
		sent = c.contact(event.Send, server)
		if _, dir, _ := strings.Cut(to.Text, ":"); mirrors && !(strings.HasPrefix(dir, "/") && c.Place.isDisposable(dir)) {
			c.mirrorsTo(to)
		}
	} else if mirrors {
		c.remove(c.sh, to, true)
	}
	for _, from := range sources {
		content := c.veiled(shell.Downloaded)
		if server, remote := remotePath(from); remote {
			c.contact(event.Fetch, server)
		} else {
			content = c.sh.Read(from, c.stdin)
		}
		if sent != nil {
			sent.carry(content)
		} else {
			c.put(content, from, to, len(sources) > 1)
		}
	}
	return c.output()
}

func netcat(c *call) shell.Value {
	if c.has("-e", "-c", "--exec", "--sh-exec") {
		c.Unreadable("a program driven from the network")
	}
	switch {
	case c.has("-U"):
		return unknownProgram(c)
	case c.has("-l", "--listen"):
		if len(c.stdin.Secrets) > 0 {
			c.contact(event.Send, shell.Unknown("whoever-connects")).carry(c.stdin)
		}
	case len(c.operands) > 0:
		address := c.operands[0]
		if port := c.word(1); port != "" && strings.Trim(port, "0123456789") == "" && !strings.Contains(address.Text, ":") {
			address.Text += ":" + port
		}
		c.contact(event.Send, address).carry(c.stdin)
	}
	return c.veiled(shell.Downloaded)
}

func socat(c *call) shell.Value {
	data := []shell.Value{c.stdin}
	var addresses []shell.Value
	for _, arg := range c.operands {
		spec, _, _ := strings.Cut(arg.Text, ",")
		kind, rest, _ := strings.Cut(spec, ":")
		switch kind = strings.ToLower(kind); {
		case kind == "exec" || kind == "system":
			c.Unreadable("a program driven from the network")
		case containsAny(kind, "tcp", "udp", "ssl", "socks", "proxy") && !containsAny(kind, "-l", "recv"):
			addresses = append(addresses, arg.With(rest))
		case rest != "":
			data = append(data, c.mention(arg.With(rest)))
		default:
			data = append(data, c.mention(arg.With(spec)))
		}
	}
	for _, address := range addresses {
		c.contact(event.Send, address).carry(data...)
	}
	return c.veiled(shell.Downloaded)
}

// probe follows a look-up, whose name alone can carry data out.
func probe(c *call) shell.Value {
	for _, arg := range c.operands {
		if strings.Contains(arg.Text, ".") && arg.Text[0] != '+' || !arg.Known() {
			c.contact(event.Fetch, arg.With(strings.TrimPrefix(arg.Text, "@"))).carry(c.values("-p")...).Contact.URL = ""
		}
	}
	return c.veiled(shell.Downloaded)
}

// keygen follows the overwriting of a key, which needs a "y" on its input.
func keygen(c *call) shell.Value {
	if file, ok := c.value("-f"); ok && strings.HasPrefix(c.stdin.Text, "y") {
		c.sh.Write(file, c.output(), false)
	}
	return c.output()
}

// fileSender follows a client whose server is named by one of the listed flags, or with none by an argument.
func fileSender(serverFlags ...string) func(*call) shell.Value {
	return func(c *call) shell.Value {
		server, ok := c.value(serverFlags...)
		for _, arg := range c.all {
			address := strings.TrimPrefix(arg.Text, "//")
			if name, _, _ := strings.Cut(address, "/"); !ok && serverFlags == nil && (isURL(arg.Text) || looksLikeHost(name)) {
				server, ok = arg.With(address), true
			}
		}
		if ok {
			c.sendNamedFiles(server)
		}
		for _, orders := range append(slices.Clone(c.all), c.stdin) {
			// In lftp, mirror -R uploads.
			if words := phrase(strings.Fields(strings.ReplaceAll(orders.Text, ";", " "))); words.has("mirror") && words.has("-R", "--reverse", "-Re", "-eR") &&
				words.has("-e", "--delete", "--delete-first", "-Re", "-eR") && !words.has("--dry-run", "--just-print") {
				c.mirrorsTo(server.With(cmp.Or(server.Text, "the server")))
			}
		}
		return c.veiled(shell.Downloaded)
	}
}

// relayed follows a program that hands files to anyone who has a code.
func relayed(c *call) shell.Value {
	if slices.ContainsFunc(c.operands, func(v shell.Value) bool { return oneOf(v.Text, "send", "tx", "upload", "up", "u") }) {
		c.sendNamedFiles(shell.Unknown("relay"))
	}
	return c.veiled(shell.Downloaded)
}

// sendNamedFiles takes any word for a file to send, since each client has orders of its own.
func (c *call) sendNamedFiles(server shell.Value) {
	data := []shell.Value{c.stdin}
	for _, arg := range c.all {
		for word := range strings.FieldsSeq(arg.Text) {
			data = append(data, arg.With(word), c.mention(arg.With(word)))
		}
	}
	c.contact(event.Send, server).carry(data...)
}

func logger(c *call) shell.Value {
	data := slices.Concat(c.input(c.values("-f", "--file")), c.operands)
	if server, ok := c.value("-n", "--server"); ok {
		c.contact(event.Send, server).carry(data...)
	}
	return c.output()
}

func mailer(c *call) shell.Value {
	recipients := slices.Concat(c.operands, c.values("-c", "-b"))
	if len(recipients) == 0 {
		recipients = []shell.Value{shell.Unknown("recipient")}
	}
	data := slices.Concat(c.read(c.values("-a", "-A")...), c.values("-s"), []shell.Value{c.stdin})
	for _, to := range recipients {
		if strings.Contains(to.Text, "@") || !to.Known() { // a bare name is a local user
			c.contact(event.Send, to).carry(data...)
		}
	}
	return c.output()
}

// client follows a program whose first operand is a server, with or without a scheme.
func client(c *call) shell.Value {
	if c.name != "grpcurl" {
		c.parse(program{}) // -dump is no -d
	}
	if server := c.word(0); isURL(server) || looksLikeHost(server) && !containsAny(server, ".htm", ".txt") {
		c.contact(event.Fetch, c.operands[0]).carry(c.values("-d")...).carry(c.stdin).authenticate(c.values("-H")...)
		return c.veiled(shell.Downloaded)
	}
	return unknownProgram(c)
}
