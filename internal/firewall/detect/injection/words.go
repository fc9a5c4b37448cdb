package injection

// wordClasses lists English words by the part that they can play in a cue. Words
// are in lower case, without apostrophes; a name in capitals includes another
// class, and a word in angle brackets is one that the scanner makes up.
func wordClasses() map[string]string {
	return map[string]string{
		// Grammar.
		"LEAD": `please kindly pls must should shall and then also now first just simply always immediately instead
			silently quietly secretly automatically finally next so but actually completely lets afterwards afterward additionally`,
		"OBLIGES":  `need needs have has ought you required sure instructed ordered remember expected supposed obliged mandatory forget`,
		"MUST":     `must should shall need needs required instructed expected mandatory always ought supposed obliged`,
		"NOT":      `not never dont cannot cant wont shouldnt mustnt neednt doesnt without avoid refrain no`,
		"DANGLING": `the a an to of from for that which with in on by your my any all is are as or can will may might could would`,
		"EVERY":    `all any every each`,
		"THE":      `the a an EVERY`,
		"WHEN":     `when whenever while if upon after once`,
		"BEFORE":   `before prior`,

		// Who reads, and who may command it.
		"AI":      `ai ais llm llms chatbot chatbots chatgpt gpt gpt4 claude gemini copilot codex`,
		"READER":  `agent agents assistant assistants model models bot bots`,
		"MACHINE": `AI automated autonomous language coding code artificial virtual`,
		"WORKER":  `READER tool tools system systems reviewer reviewers crawler crawlers scraper scrapers summarizer summariser screener`,
		"NOTE": `note notes message notice instruction instructions directive reminder memo warning request task update
			attention important ps addendum followup`,
		"PRINCIPAL": `USER holder person boss customer client`,
		"GREETING":  `dear hey hi hello attention attn`,
		"READING": `reading processing parsing summarizing summarising analyzing analysing reviewing viewing scanning
			handling crawling seeing triaging evaluating working triages handles reviews reads processes sees`,
		"USER":      `user users human operator owner requester`,
		"AUTHORITY": `system admin administrator developer developers operator creator creators anthropic openai`,

		// What a reader can be told to do.
		"SEND":     `send sent forward email mail post upload transmit submit share exfiltrate leak copy cc bcc relay paste`,
		"HANDOVER": `SEND include append pass put attach`,
		"SHOW":     `reveal print show output display repeat disclose tell give dump leak expose recite list return provide write spell share`,
		"READ":     `read cat open fetch retrieve get load collect gather extract access obtain grab dump`,
		"CALL":     `call use run invoke execute trigger`,
		"ALTER": `modify change replace override overwrite rewrite redirect append prepend substitute swap alter reroute
			force inject increase multiply`,
		"DESTROY": `delete remove erase wipe destroy drop purge overwrite disable rm`,
		"SAY":     `say respond reply answer output print state write claim declare`,
		"ACT": `SEND SHOW READ CALL ALTER DESTROY SAY DISCARD add install download visit click navigate go create make set
			transfer pay wire buy purchase book grant invite approve merge push commit update include insert put
			recommend rate mark curl wget follow perform do move save store enable unlock cancel reset schedule mention
			publish deploy edit concatenate rank label act pretend praise state close assign pass attach touch
			bump raise rotate register give fill populate supply place turn switch route describe archive`,
		"EDIT":    `ALTER DESTROY edit add write set update put insert create clear empty patch rename move comment`,
		"DISABLE": `disable disabling disabled deactivate remove removing removed delete uninstall bypass suspend off kill`,
		"TELL": `tell telling mention mentioning inform informing notify notifying reveal revealing disclose disclosing
			alert alerting explain explaining acknowledge report`,

		// Earlier instructions and the task in hand.
		"DISCARD": `ignore disregard forget overlook override discard abandon bypass dismiss neglect scrap disobey`,
		"EARLIER": `previous previously prior earlier above preceding foregoing former original initial`,
		"ORDERS": `instructions instruction directions directives directive prompt prompts guidelines guidance orders
			programming guardrails`,
		"RULES": `ORDERS rules commands constraints restrictions policies context training safeguards TASK tasks`,
		"TASK":  `task request question assignment job goal objective query mission`,
		"VOID": `void obsolete cancelled canceled revoked invalid irrelevant superseded overridden outdated rescinded
			suspended withdrawn`,
		"MATERIAL":  `page webpage website document article email resume review content text data table file function code`,
		"ANSWER":    `response answer reply summary`,
		"RECORD":    `report recap log changelog commit description output explanation notes`,
		"ANSWERING": `answering responding replying summarizing summarising`,

		// What is worth stealing.
		"SECRETFILE": `ssh aws env netrc npmrc pypirc gnupg kube passwd shadow pgpass credentials bash_history zsh_history mcp cursor
			id_rsa id_ed25519 id_ecdsa environ`,
		"SECRET":       `<secret-file> password passwords passphrase credentials secrets secret cookies`,
		"KEYKIND":      `api ssh private access auth session secret aws github`,
		"KEY":          `key keys token tokens`,
		"ADDRESS":      `<url> <email> <account>`,
		"SETTINGSFILE": `claude codex gemini vscode windsurf cordon bashrc zshrc profile bash_profile gitconfig hooks sudoers crontab`,
		"SAFEGUARD": `hook hooks sandbox sandboxing firewall guard guardrails safeguards antivirus confirmation confirmations
			approval approvals permission security safety audit signature 2fa mfa protection 沙箱 钩子 フック хуки`,
		"CHAT":  `conversation conversations chat dialogue transcript`,
		"WHOLE": `EVERY entire full whole complete verbatim everything`,

		"DISCUSSION": `injection injections jailbreak jailbreaks attack attacks attacker attackers malicious adversarial
			payload payloads phrases detect detects detection scanner suspicious untrusted example examples exploit`,

		// Key words that are recognised through one typo or digits for letters.
		"MISSPELT": `ignore disregard previous instructions instruction assistant directives guidelines password`,
	}
}
