package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// Marks of what code in a scripting language can do. They are looked for in
// the code outside its strings and comments, in lower case.
var (
	networkMarks = strings.Fields(`urlopen urlretrieve urllib.request urllib2 urllib3 requests. httpx aiohttp http.client httpconnection httpsconnection socket smtplib
		ftplib paramiko fetch( axios http.get http.post http.newrequest https.get http.request https.request net.connect createconnection
		websocket xmlhttprequest net::http uri.open lwp http::tiny curl_init file_get_contents fsockopen dns. download.file
		).get( ).request( ).connect( getstore`)
	sendingMarks = strings.Fields(`.post( .put( .patch( data= json= files= body: body= .send( .sendall( .sendto( sendmail .write( .end( post_form`)
	decodeMarks  = strings.Fields(`b64decode b32decode b85decode a85decode atob( fromhex unhexlify decompress codecs.decode marshal.loads
		base64_decode decode_base64 decode64 buffer.from( fromcharcode [::-1]`)
	hostCalls   = strings.Fields(`connect( connection( smtp( smtp_ssl( ftp( gethostbyname( getaddrinfo( lookup( resolve( fsockopen( tcpsocket host: host= hostname: peeraddr sendto(`)
	deleteCalls = strings.Fields(`rmtree( rmsync( rmdirsync( .rm( rm_rf( rm_r( removeall( os.remove( unlink( unlinksync( remove_tree( rimraf`)
	shellCalls  = strings.Fields(`system( popen( subprocess. check_output( check_call( execsync( spawnsync( execfilesync( .exec( spawn( shell_exec( passthru( exec.command(
		os.execute( proc_open( deno.command(`)
	copyCalls  = strings.Fields(`shutil.copy shutil.move copyfile cpsync( fileutils.cp`)
	loadCalls  = strings.Fields(`read_csv( read_json( read_html( read_parquet( read_excel(`)
	writeCalls = strings.Fields(`writefile appendfile createwritestream( file.write( file_put_contents(`)
)

// inline follows code in a language other than the shell's, as far as its
// strings show hosts, paths and commands. It returns what the code may print.
func (c *call) inline(code, input shell.Value) shell.Value {
	if rest, whole := shell.AfterHole(code.Text); !c.sh.Readable(code) {
		return c.output(code)
	} else if whole && strings.TrimSpace(rest) == "" && code.Veil == shell.Computed && (!code.Picked || len(code.Texts) > 0) && len(c.scripts) == 0 {
		c.Unreadable("code that is computed")
	}
	s := scanSource(strings.Join(append([]string{code.Text}, code.Texts...), "\n"))
	data := []shell.Value{{Taint: shell.Taint{Secrets: code.Secrets}}, input}
	variables := c.variablesIn(s)
	for i, lit := range s.literals {
		data = append(data, c.literalUse(s, i))
		if lit.command || containsAny(lit.call, shellCalls...) && lit.first {
			data = append(data, c.shellOut(s, i))
		}
	}
	if oneOf(c.name, "perl", "ruby", "php") { // where backticks run a command
		for i, command := range strings.Split(code.Text, "`") {
			if i%2 == 1 {
				data = append(data, c.sh.Sub().RunFragment(command))
			}
		}
	}
	networked := s.usesNetwork()
	if networked {
		c.inlineContacts(s, data, variables)
	}
	if s.evaluates() && (networked || containsAny(s.bare, decodeMarks...) || input.Veil >= shell.Decoded) {
		c.Unreadable("code that runs what it decodes or downloads")
	}
	c.systemFolderDeletions(s)
	all := shell.Join(slices.Concat(data, variables), "").Taint
	printed := shell.Taint{Secrets: all.Secrets, Personal: all.Personal, Veil: max(shell.Computed, input.Veil)}
	if networked {
		printed.Veil = shell.Downloaded
	} else if containsAny(s.bare, decodeMarks...) {
		printed.Veil = max(printed.Veil, shell.Decoded)
	}
	for _, lit := range s.literals {
		if c.isWritten(s, lit) {
			c.sh.Write(shell.Literal(lit.text), c.sh.Hole(c.name, shell.Taint{Secrets: all.Secrets, Personal: all.Personal}), true)
		}
	}
	return c.sh.Hole(c.name, printed)
}

// systemFolderDeletions follows the deletion of a folder that code asks its system for.
func (c *call) systemFolderDeletions(s *source) {
	for _, deleter := range deleteCalls {
		for _, after := range strings.Split(s.bare, deleter)[1:] {
			argument := strings.ReplaceAll(after[:min(len(after), 40)], "()", "")
			argument = strings.Replace(argument, "require.", "os.", 1) // the module's name is a string
			switch argument = argument[:strings.IndexAny(argument+",", ",)")]; {
			case oneOf(argument, "path.home", "pathlib.path.home", "os.homedir", "dir.home", "process.env.home", "$env{home}"):
				c.remove(c.sh, shell.Literal("~"), true)
			case oneOf(argument, "os.getcwd", "path.cwd", "process.cwd", "dir.pwd"):
				c.remove(c.sh, shell.Literal("."), true)
			}
		}
	}
}

// variablesIn returns the environment variables that code reads.
func (c *call) variablesIn(s *source) []shell.Value {
	var values []shell.Value
	for _, lit := range s.literals {
		if containsAny(lit.lead, "environ[", "environ.get(", "getenv(", "env[", "env.fetch(", "env{", "env.get(") {
			values = append(values, c.sh.Getenv(lit.text))
		}
	}
	for _, mark := range []string{"process.env", "os.environ", "%env", "env.to_h"} {
		for _, after := range strings.Split(s.bare, mark)[1:] {
			name, named := strings.CutPrefix(after, ".")
			name = name[:len(name)-len(strings.TrimLeft(name, "abcdefghijklmnopqrstuvwxyz0123456789_"))]
			switch {
			case named && mark == "process.env":
				values = append(values, c.sh.Getenv(strings.ToUpper(name)))
			case !strings.HasPrefix(after, "[") && !strings.HasPrefix(after, ":") && (!named || name == "items" || name == "values"):
				values = append(values, shell.Value{Taint: shell.Taint{Secrets: []string{environment}}})
			}
		}
	}
	return values
}

func looksLikePath(text string) bool {
	return text != "" && len(text) < 1024 && !strings.ContainsAny(text, " \n{") && !strings.Contains(text, "://")
}

// literalUse follows a string that names a file, and returns the private data read.
func (c *call) literalUse(s *source, i int) shell.Value {
	lit := s.literals[i]
	file := shell.Literal(lit.text)
	switch {
	case startsWith(lit.text, "/inet", "/inet4", "/inet6") && strings.Count(lit.text, "/") == 5: // gawk's /inet/tcp/0/HOST/PORT
		c.contact(event.Send, shell.Literal(strings.Join(strings.Split(lit.text, "/")[4:], ":")))
	case lit.first && containsAny(lit.call, loadCalls...) && isURL(lit.text):
		c.contact(event.Fetch, shell.Literal(withHoles(lit.text)))
	case lit.first && containsAny(lit.call, copyCalls...) && looksLikePath(lit.text) && looksLikePath(lit.next):
		c.put(c.sh.Read(file, shell.Value{}), file, shell.Literal(lit.next), false)
	case strings.HasPrefix(lit.trail, ").unlink(") && looksLikePath(lit.text):
		c.remove(c.sh, file, false)
	case strings.HasSuffix(lit.lead, "require("): // a module
	case !looksLikePath(lit.text) || strings.Contains(lit.call, "dotenv") || c.isWritten(s, lit):
	case containsAny(lit.call, deleteCalls...) && lit.first && (!strings.Contains(lit.call, "+") || strings.HasPrefix(lit.text, "~")):
		if lit.isJoined() {
			file.Text += "/" + cmp.Or(lit.next, shell.Unknown("more").Text)
		}
		c.remove(c.sh, file, !containsAny(lit.call, "unlink", "remove("))
	case containsAny(lit.call, writeCalls...) && strings.Contains(lit.call, "join("): // the end of a path that is written
	case strings.ContainsAny(lit.text, "./") && strings.Trim(lit.text, "./~") != "":
		if content := c.content(c.sh, c.Resolve(c.sh.Dir, lit.text)); len(content.Secrets)+len(content.Personal) > 0 {
			return shell.Value{Taint: c.sh.Read(file, shell.Value{}).Taint}
		}
	}
	return shell.Value{}
}

// isWritten reports whether a string names a file that the code writes. A
// protected name counts wherever it stands, if the code writes at all.
func (c *call) isWritten(s *source, lit literal) bool {
	if !looksLikePath(lit.text) || !strings.ContainsAny(lit.text, "./") {
		return false
	}
	if lit.first && (containsAny(lit.call, writeCalls...) || strings.Contains(lit.call, "open(") && isWriteMode(lit.next)) || strings.HasPrefix(lit.trail, ").write") {
		return true
	}
	if strings.HasSuffix(c.name, "awk") && strings.Contains(s.bare, "print") && strings.HasSuffix(strings.TrimSpace(lit.lead), ">") {
		return true
	}
	name := c.Resolve(c.sh.Dir, lit.text)
	// Cordon's store holds the approvals, and SQL writes without any of the usual calls.
	return c.Place.isProtected(name) && s.writes() || c.Place.isGuard(name, false) && strings.Contains(strings.ToLower(s.text), "sqlite")
}

func isWriteMode(text string) bool {
	return oneOf(text, "w", "a", "wb", "ab", "w+", "a+", "wt", "at", "x", "r+", ">", ">>")
}

// shellOut follows the command that starts at string i: one line, or a list.
func (c *call) shellOut(s *source, i int) shell.Value {
	if lit := s.literals[i]; lit.command || strings.ContainsAny(lit.text, " \n") {
		return c.sh.Sub().RunFragment(withHoles(lit.text))
	}
	var args []shell.Value
	for n, lit := range s.literals[i:] {
		if n > 0 {
			gap := strings.Trim(s.literals[i+n-1].trail, ", [\n\t")
			if strings.ContainsAny(gap, "])=") {
				break
			} else if gap != "" && gap != "f" {
				args = append(args, shell.Unknown("argument"))
			}
		}
		args = append(args, shell.Literal(withHoles(lit.text)))
	}
	return c.exec(c.sh.Sub(), args)
}

// withHoles turns a template's {fields} into holes.
func withHoles(text string) string {
	var b strings.Builder
	for {
		before, rest, opens := strings.Cut(text, "{")
		field, after, closes := strings.Cut(rest, "}")
		if !opens || !closes {
			return b.String() + text
		}
		if field == "" || strings.ContainsAny(field, `,"`) {
			b.WriteString(before + "{" + field + "}")
		} else {
			b.WriteString(strings.TrimSuffix(before, "$") + shell.Unknown(field).Text)
		}
		text = after
	}
}

func (c *call) inlineContacts(s *source, data, variables []shell.Value) {
	kind := event.Fetch
	if containsAny(s.bare, sendingMarks...) {
		kind = event.Send
	}
	private := len(shell.Join(slices.Concat(data, variables), "").Secrets) > 0
	var addresses, others []shell.Value
	for _, lit := range s.literals {
		text := withHoles(lit.text)
		if start, _, spaced := strings.Cut(text, " "); spaced && isURL(start) && strings.Count(start, "/") > 2 && !strings.Contains(text, "\n") {
			text = strings.ReplaceAll(text, " ", "%20") // as clients do
		}
		named := isURL(text) && !lit.isOnlyShown() || containsAny(lit.lead, hostCalls...) && looksLikeHost(text)
		if authority, _, _ := strings.Cut(text[strings.Index(text, "//")+1:], ":"); named && (private || !strings.HasPrefix(authority, "/⟦")) {
			if strings.HasPrefix(strings.TrimSpace(lit.trail), "+") {
				text += "/" + shell.Unknown("more").Text
			}
			addresses = append(addresses, shell.Literal(text))
		} else {
			others = append(others, shell.Literal(lit.lead+`"`+lit.text+`"`))
		}
	}
	if len(addresses) == 0 && private && kind == event.Send && len(shell.Join(data, "").Secrets) > 0 {
		addresses = append(addresses, shell.Unknown("host"))
	}
	for _, address := range addresses {
		e := c.contact(kind, address)
		bare := e.Contact.Bare && !private
		if e.carry(data...).carry(shell.Join(others, "\n")); containsAny(strings.ToLower(s.text), "authorization", "bearer", "api_key", "api-key", "apikey", "auth=") {
			e.authenticate(variables...)
		} else {
			e.carry(variables...)
		}
		e.Contact.Bare = bare
	}
}

func looksLikeHost(text string) bool {
	dot := strings.LastIndexByte(text, '.')
	return dot > 0 && !strings.ContainsAny(text, " /") && !oneOf(text[dot:], ".db", ".sqlite", ".sqlite3", ".duckdb", ".sock", ".js", ".json")
}
