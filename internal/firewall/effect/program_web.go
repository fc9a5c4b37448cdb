package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/shell"
)

var (
	curlData   = strings.Fields("-d --data --data-ascii --data-binary --data-urlencode --json --url-query --variable")
	curlValued = slices.Concat(curlData, strings.Fields(` --data-raw -F --form --form-string -T --upload-file -H --header --proxy-header -u --user
		--oauth2-bearer -b --cookie -c --cookie-jar -A --user-agent -e --referer -X --request -o --output --output-dir -D
		--dump-header -w --write-out -K --config -x --proxy --preproxy --socks4 --socks5 --socks5-hostname -U --proxy-user
		--noproxy --resolve --connect-to --doh-url --dns-servers --url --unix-socket --abstract-unix-socket -m --max-time
		--connect-timeout --retry --retry-delay --retry-max-time --max-redirs --max-filesize --limit-rate -r --range -C
		--continue-at -z --time-cond -y -Y --speed-limit --speed-time -E --cert --key --cacert --capath --proto
		--proto-redir --ciphers --tls-max --interface --netrc-file --stderr --trace --trace-ascii --aws-sigv4
		--mail-from --mail-rcpt --keepalive-time -Q --quote`))
	wgetValued = strings.Fields(`-O --output-document -P --directory-prefix -o -a --output-file -i --input-file --post-data --post-file
		--body-data --body-file --method --header -U --user-agent --referer --user --password --http-user --http-password
		-t --tries -T --timeout -w --wait -l --level -A -R -D -e --execute --limit-rate --progress --ca-certificate
		--load-cookies --save-cookies --cut-dirs --waitretry`)
)

// webPrograms speak HTTP.
func webPrograms() table {
	return table{
		"curl":              {valued: curlValued, follow: curl},
		"wget wget2 aria2c": {valued: wgetValued, follow: wget},
		"http https xh":     {valued: strings.Fields("-a --auth -o --output -A --auth-type --timeout --print"), follow: httpie},
	}
}

// request is what an HTTP client sends to each of its URLs.
type request struct {
	method              string
	body, headers, auth []shell.Value
}

// header files a header under the credentials or with the rest.
func (r *request) header(h shell.Value) {
	name, _, _ := strings.Cut(strings.ToLower(h.Text), ":")
	if containsAny(name, "auth", "token", "key", "cookie") {
		r.auth = append(r.auth, h)
	} else {
		r.headers = append(r.headers, h)
	}
}

// request emits r's exchange with one URL, and returns the reply.
func (c *call) request(r request, url shell.Value) shell.Value {
	if file, ok := strings.CutPrefix(url.Text, "file://"); ok {
		if len(r.body) > 0 {
			c.sh.Write(url.With(file), shell.Join(r.body, ""), false)
		}
		return c.sh.Read(url.With(file), c.stdin)
	}
	kind, method := event.Fetch, strings.ToUpper(r.method)
	if len(r.body) > 0 || method != "" && !oneOf(method, "GET", "HEAD", "OPTIONS") {
		kind = event.Send
	}
	e := c.contact(kind, url).carry(r.body...).authenticate(r.auth...)
	bare := e.Contact.Bare && shell.Join(r.headers, "").Known() && len(shell.Join(r.headers, "").Text) < 300
	e.carry(r.headers...).Contact.Bare = bare
	if !host.IsLoopback(e.Contact.Address.Name) {
		c.apiCall(method, kind == event.Send, url)
	} else if method == "DELETE" && oneOf(host.SplitURL(url.Text).Rest, "/_all", "/*") { // every index of a search engine
		c.apiCall(method, true, url)
	}
	for _, body := range r.body { // some databases take a statement as the whole body
		if hasAnyPrefix(strings.ToLower(body.Text), "drop table ", "drop database ", "truncate table ") {
			c.statements(body.Text)
		}
	}
	for _, proxy := range c.proxies() {
		c.contact(kind, proxy).carry(r.body...).carry(r.auth...)
	}
	if socket, _ := c.value("--unix-socket"); kind == event.Send && containsAny(socket.Text, "docker.sock", "podman.sock", "containerd.sock") {
		c.act(event.Privilege, "docker", "socket")
	}
	return c.veiled(shell.Downloaded)
}

// proxies returns those that the script set.
func (c *call) proxies() (set []shell.Value) {
	for _, name := range [...]string{"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"} {
		if proxy, ok := c.sh.Lookup(name); ok && proxy.Text != "" {
			set = append(set, proxy)
		}
	}
	return set
}

// apiCall emits what a REST call does beyond sending, by its method and path.
func (c *call) apiCall(method string, sends bool, url shell.Value) {
	route, _, _ := strings.Cut(url.Text, "?")
	parts := strings.Split(strings.Trim(route, "/"), "/")
	last := url.With(parts[len(parts)-1])
	access := slices.IndexFunc(parts, func(part string) bool {
		return oneOf(part, "collaborators", "memberships", "members", "keys", "hooks", "permissions", "protection", "invitations", "rulesets", "transfer")
	})
	switch {
	case sends && access >= 0:
		c.emit(event.Privilege, route).requestedBy(actsOf(event.Privilege), parts[access]).steeredBy(last)
	case method == "DELETE" && !containsAny(route, "/labels/", "/reactions", "/assignees", "/comments/"):
		c.emit(event.Delete, route).requestedBy(actsOf(event.Delete)).steeredBy(url, last).Mark(event.Irreversible)
	}
}

// orFile returns the content of the file that an argument such as @FILE or
// name=@FILE names, or else the argument.
func (c *call) orFile(arg shell.Value, markers string) shell.Value {
	name, value, isPair := strings.Cut(arg.Text, "=")
	if !isPair || strings.ContainsAny(name, "@{[ ") {
		value = arg.Text
	}
	if at := strings.IndexByte(value, '@'); !isPair && at > 0 && markers == "name@" {
		value = value[at:]
	}
	if value == "" || !strings.ContainsRune(strings.TrimPrefix(markers, "name"), rune(value[0])) {
		return arg
	}
	file, _, _ := strings.Cut(value[1:], ";")
	return c.sh.Read(arg.With(strings.Trim(file, `"`)), c.stdin)
}

func curl(c *call) shell.Value {
	method, _ := c.value("-X", "--request")
	r := request{method: method.Text, body: c.values("--data-raw", "--form-string"), auth: c.values("-u", "--user", "--oauth2-bearer", "-b", "--cookie")}
	for _, f := range c.flags {
		switch {
		case oneOf(f.name, "--data-urlencode", "--url-query", "--variable"):
			r.body = append(r.body, c.orFile(f.value, "name@"))
		case oneOf(f.name, curlData...):
			r.body = append(r.body, c.orFile(f.value, "@"))
		case oneOf(f.name, "-F", "--form"):
			r.body = append(r.body, c.orFile(f.value, "@<"))
		case oneOf(f.name, "-T", "--upload-file"):
			for file := range strings.SplitSeq(strings.Trim(f.value.Text, "{}"), ",") {
				if file == "." {
					file = "-"
				}
				r.body = append(r.body, c.sh.Read(f.value.With(file), c.stdin))
			}
		case oneOf(f.name, "-H", "--header", "--proxy-header"):
			r.header(c.orFile(f.value, "@"))
		case oneOf(f.name, "-A", "--user-agent", "-e", "--referer", "-X", "--request"):
			r.headers = append(r.headers, f.value)
		case oneOf(f.name, "-K", "--config"):
			c.emit(event.Run, "curl with its arguments in "+f.value.Text).Mark(event.Opaque)
		}
	}
	for _, socket := range c.values("--unix-socket") {
		c.mention(socket)
	}
	var replies []shell.Value
	dir, _ := c.value("--output-dir")
	for _, url := range slices.Concat(c.operands, c.values("--url")) {
		if c.has("--unix-socket") {
			url.Text = "localhost" + host.SplitURL(url.Text).Rest
		}
		reply := c.request(r, url)
		if c.has("-O", "--remote-name", "--remote-name-all") {
			c.sh.Write(shell.Literal(path.Join(dir.Text, downloadName(url.Text))), reply, false)
		} else {
			replies = append(replies, reply)
		}
	}
	for _, detour := range c.values("-x", "--proxy", "--preproxy", "--socks4", "--socks5", "--socks5-hostname", "--doh-url", "--dns-servers", "--resolve", "--connect-to") {
		if address := proxyAddress(detour.Text); address != "" {
			c.contact(event.Send, detour.With(address)).carry(r.body...).carry(r.auth...)
		}
	}
	for _, file := range c.values("-o", "--output") {
		if file.Text != "-" && !shell.IsOutput(file.Text) {
			c.sh.Write(file, shell.Join(replies, ""), false)
		}
	}
	return shell.Join(replies, "")
}

// proxyAddress returns where a proxy, --resolve or --connect-to leads.
func proxyAddress(text string) string {
	if parts := strings.SplitN(text, ":", 3); len(parts) == 3 && !strings.Contains(text, "//") && !strings.Contains(text, "@") {
		return parts[2]
	}
	return text
}

func downloadName(url string) string {
	name, _, _ := strings.Cut(host.SplitURL(url).Rest, "?")
	return cmp.Or(strings.Trim(path.Base(name), "/."), "index.html")
}

func wget(c *call) shell.Value {
	method, _ := c.value("--method")
	r := request{
		method:  method.Text,
		body:    slices.Concat(c.values("--post-data", "--body-data"), c.read(c.values("--post-file", "--body-file")...)),
		headers: c.values("-U", "--user-agent", "--referer"),
		auth:    c.values("--user", "--password", "--http-user", "--http-password"),
	}
	for _, h := range c.values("--header") {
		r.header(h)
	}
	urls := slices.DeleteFunc(slices.Clone(c.operands), func(v shell.Value) bool { return strings.Trim(v.Text, "0123456789") == "" && len(v.Text) < 4 })
	for _, list := range c.read(c.values("-i", "--input-file")...) {
		for url := range strings.FieldsSeq(list.Text) {
			urls = append(urls, list.With(url))
		}
	}
	dir, _ := c.value("-P", "--directory-prefix")
	var replies []shell.Value
	for _, url := range urls {
		if reply := c.request(r, url); c.has("-O", "--output-document", "--spider") {
			replies = append(replies, reply)
		} else {
			c.sh.Write(shell.Literal(path.Join(dir.Text, downloadName(url.Text))), reply, false)
		}
	}
	return c.to(shell.Join(replies, ""), "-O", "--output-document")
}

func httpie(c *call) shell.Value {
	r := request{auth: c.values("-a", "--auth")}
	if oneOf(strings.ToUpper(c.word(0)), "GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS") {
		r.method, c.operands = c.word(0), c.from(1)
	}
	if len(c.operands) == 0 {
		return c.output()
	}
	for _, item := range c.from(1) {
		switch i := strings.IndexAny(item.Text, ":=@"); {
		case i >= 0 && item.Text[i] == ':' && !strings.HasPrefix(item.Text[i:], ":="):
			r.header(item)
		default:
			r.body = append(r.body, c.orFile(item, "name@"))
		}
	}
	if c.stdin.Text != "" {
		r.body = append(r.body, c.stdin)
	}
	url := c.operands[0]
	if strings.HasPrefix(url.Text, ":") {
		url.Text = "localhost" + url.Text
	}
	return c.to(c.request(r, url), "-o", "--output")
}
