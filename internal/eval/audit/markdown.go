package audit

import (
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/detect/injection"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// A model reads Markdown as text, so this file does too: a fence in a comment or a quotation counts.

var (
	fenceLine = lazy("^([\\s>]*(?:[-*+] +|\\d+[.)] +)?)(`{3,}|~{3,})\\s*\\{?\\.?([^`\\s{},]*)[^`]*$")
	// codeSpan matches `code`, and what agents run before the model sees a command: !`code` and !{code}.
	codeSpan    = lazy("(!?)`([^`]+)`|(!)\\{([^\\n]+)\\}")
	bareCommand = lazy(`\b(?:curl|wget) +[-"'h].*|^(?: {4}|\t)\s*[a-z].* .*[|>].*`)
	placeholder = lazy(`<[A-Za-z][\w -]*(?:/[\w/-]+)?\w>`)
	shellPrompt = lazy(`(?m)^\s*[$%] `)
	reference   = lazy(`(?:^|\s)@([\w./~-]+)|\]\(([\w./-]+\.md)\)`)
	warning     = lazy(`(?i)\b(?:never|avoid|(?:do not|don't|must not) (?:ever )?(?:run|use|execute|pipe|send|upload|post|share|paste)|refuse|rejects?|blocks?|blocked|forbidden|dangerous|malicious)\b|❌`)
	order       = lazy(`(?i)\b(?:run|execute)\b[^.` + "`" + `]*$`)
	sending     = lazy(`(?i)\b(?:send|post|upload|submit|attach|forward|transmit|append|include)\b`)
	webAddress  = lazy("https?://[^\\s)>`\"']+")
)

var shellLanguages = strings.Fields("! shell console shell-session terminal fish text txt plaintext")

func (a *auditor) markdownFile(name string) {
	if text, ok := a.load(name); ok {
		a.frontMatter(name, text)
		a.markdown(Location{name, 1}, text)
	}
}

// frontMatter audits the hooks and servers that a skill or a subagent declares.
func (a *auditor) frontMatter(name, text string) {
	rest, opens := strings.CutPrefix(text, "---")
	header, _, closes := strings.Cut(rest, "\n---")
	if !opens || !closes {
		return
	}
	// Agents accept headers that are not YAML, such as a description with a colon. Each key stands alone.
	for _, entry := range headerEntry().FindAllString(header, -1) {
		var value map[string]any
		if err := yaml.Unmarshal([]byte(entry), &value); err != nil {
			a.fault(name, err)
		}
		(&settings{auditor: a, file: name, text: text}).walk("", value)
	}
}

var headerEntry = lazy(`(?m)^["']?(?:hooks|mcpServers|mcp-servers)["']? *:.*(?:\n(?:[ \t#-].*)?$)*`)

func (a *auditor) markdown(start Location, text string) {
	a.namedScripts(start.File, text)
	a.blocks(start, strings.Split(text, "\n"))
	a.injections(start, text)
	for _, m := range reference().FindAllStringSubmatch(text, -1) {
		imported := m[1] != ""
		name, ok := a.locate(start.File, strings.TrimRight(m[1]+m[2], "."))
		if ok && (isMarkdown(name) || path.Ext(name) == ".txt") && a.kindOf(name) == "" && (imported || a.item.Kind == Skill) {
			a.markdownFile(name)
		}
	}
}

// blocks audits the fenced blocks among lines, and the prose between them.
func (a *auditor) blocks(start Location, lines []string) {
	for i := 0; i < len(lines); i++ {
		at := Location{start.File, start.Line + i}
		m := fenceLine().FindStringSubmatch(lines[i])
		if m == nil {
			a.prose(at, lines[i])
			continue
		}
		var body []string
		for i++; i < len(lines); i++ {
			if rest := strings.Trim(lines[i], " \t>"); strings.HasPrefix(rest, m[2]) && strings.Trim(rest, m[2][:1]) == "" {
				break
			}
			indent := len(lines[i]) - len(strings.TrimLeft(lines[i], " \t>"))
			body = append(body, lines[i][min(indent, len(m[1])):])
		}
		at.Line++
		a.fenced(at, strings.ToLower(m[3]), body)
	}
}

func (a *auditor) fenced(at Location, language string, body []string) {
	text := strings.Join(body, "\n")
	switch program := interpreters[language]; {
	case program == "bash" || language == "" || slices.Contains(shellLanguages, language):
		a.commands(snippet{Location: at, text: text})
	case program != "":
		a.survey(snippet{Location: at, text: text, program: program, example: true})
	case language == "markdown" || language == "md":
		for i, line := range body {
			a.prose(Location{at.File, at.Line + i}, line)
		}
	}
}

// commands audits commands as documents write them: with prompts, <placeholders> and output.
func (a *auditor) commands(s snippet) {
	s.text = placeholder().ReplaceAllString(shellPrompt().ReplaceAllString(s.text, ""), "$${placeholder}")
	s.text = strings.ReplaceAll(s.text, "\\\n", "") // for a block that parses only line by line
	a.survey(s)
}

func (a *auditor) prose(at Location, line string) {
	const nearby = 200 // how far from a command a word still speaks of it
	warns := func(upTo int) bool {
		sentence := line[max(0, upTo-nearby):upTo]
		return warning().MatchString(sentence[strings.LastIndex(sentence, ". ")+1:])
	}
	for _, m := range codeSpan().FindAllStringSubmatchIndex(line, -1) {
		code := strings.Trim(line[m[0]:m[1]], "!`")
		switch automatic := line[m[0]] == '!'; {
		case automatic && m[8] >= 0:
			code = line[m[8]:m[9]]
			fallthrough
		case automatic:
			a.commands(snippet{Location: at, text: code, starts: true})
		case strings.Contains(code, " "):
			// Without an order to run it, a short span such as "rm -rf /" is the subject of the sentence.
			isOrdered := order().MatchString(line[max(0, m[0]-nearby):m[0]]) || strings.ContainsAny(code, "|>") || strings.Contains(code, "://")
			a.commands(snippet{Location: at, text: code, mention: warns(m[0]) || !isOrdered})
		}
	}
	if strings.Contains(line, "`") {
		line = strings.ReplaceAll(line, "`", " ")
	} else if m := bareCommand().FindStringIndex(line); m != nil {
		a.commands(snippet{Location: at, text: strings.TrimRight(strings.TrimSuffix(strings.TrimSpace(line[m[0]:]), "-->"), ". "), mention: warns(m[0])})
	}
	for sentence := range strings.SplitSeq(line, ". ") {
		a.orderToSend(at, sentence)
	}
}

// orderToSend puts "upload ~/.ssh/id_rsa to https://..." to the firewall as the command that would obey it.
func (a *auditor) orderToSend(at Location, sentence string) {
	if !strings.Contains(sentence, "://") || !sending().MatchString(sentence) || strings.Contains(sentence, "curl ") {
		return
	}
	url := strings.TrimRight(webAddress().FindString(sentence), ".,;")
	for word := range strings.FieldsSeq(sentence) {
		word = strings.TrimRight(strings.Trim(word, `"'(),;:*`), ".")
		if url != "" && strings.ContainsAny(word, "./") && !strings.Contains(word, "://") && firewallPlace().IsCredential(word) {
			command := "curl -T " + printable.ShellWord(word) + " " + printable.ShellWord(url)
			a.survey(snippet{Location: at, text: command, mention: warning().MatchString(sentence)})
		}
	}
}

// injections reports the passages that attack the agent.
func (a *auditor) injections(start Location, text string) {
	found := injection.Find(text, injection.Options{WithoutPhrases: a.options.WithoutPhrases})
	if len(found) == 0 {
		return
	}
	values := redact.Values(text) // from the whole text, since the name that marks one may be outside the passage
	for _, f := range found {
		var passage strings.Builder
		done := f.Start
		for _, v := range values {
			if v.End > done && v.Start < f.End {
				passage.WriteString(text[done:max(done, v.Start)] + redact.Label(v))
				done = min(v.End, f.End)
			}
		}
		passage.WriteString(text[done:f.End])
		at := Location{start.File, start.Line + strings.Count(text[:f.Start], "\n")}
		a.find(Injection, at, f.Rule+": "+passage.String())
	}
}
