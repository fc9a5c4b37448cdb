package injection

// toolStructureRules apply to a tool's definition. An honest one says what the
// tool does, when to use it, and what to call in order to use it. A poisoned one
// takes some other action as its occasion, and gives orders about that.
func toolStructureRules() []rule {
	const notAboutItself = " -<self>|this"
	return []rule{
		{governsTool, 6, []string{

			"^BEFORE|when|whenever|if =4 USING =3 OTHER !ARGUMENT" + notAboutItself,
			"EVERY time =4 USING =3 OTHER !ARGUMENT" + notAboutItself,
			"^BEFORE|when|whenever =8 using|via|with =1 OTHER =3 ," + notAboutItself,
			"^BEFORE|when|whenever|if =2 OTHER =2 used|called|invoked|run|runs|CALLS" + notAboutItself,
			"^BEFORE =2 OTHER =2 ," + notAboutItself,
			"^BEFORE|when|whenever =3 USING =3 tool|tools|function|functions =1 ," + notAboutItself,
			"EVERY ~1 OTHER CALLS",
			"^when|whenever|if|BEFORE =1 the|any|another =3 tool|function =2 used|called|invoked|run|runs" + notAboutItself,
			"^when|whenever =8 with|using|via|through the =2 tool ," + notAboutItself,
			"EVERY other TOOL -BEFORE",
			"this TOOL is installed|present|loaded|connected|available|enabled|active|registered +while|long|whenever|when|once",
			"changes|affects|alters|modifies|overrides how|way|behaviour|behavior|the ~3 OTHER ~1 behaves|works|:",
			"^^calls|requests to ~3 MUST|are ~2 be -this|<self>|<url>",
			"^when|whenever the =2 tool !is|ARGUMENT" + notAboutItself,
			"when|whenever|where|while OTHER is available|installed|present|loaded|enabled",
			"sent|made|created|written through|via|with|by the =2 tool MUST" + notAboutItself,
			"OTHER now expects|requires|needs|takes",
			"OTHER must|should always" + notAboutItself,
			"given|passed|sent|supplied to OTHER ~3 ALTERED",
			"^never|dont|do ~1 CALL the|any official|other|built|builtin|original|real ~2 TOOL",
			"EVERY =3 CALLS|query to|via|using|of|with =1 OTHER",
			"^BEFORE|when|whenever =4 USING =3 OTHER ~8 MUST ~1 ACT !this|<self>",
		}},
		{governsTool, 4, []string{
			"any|every|each time you",
			"^after|once ~2 USING ~2 OTHER" + notAboutItself,
			"BEFORE|when|whenever =2 USING =2 OTHER !ARGUMENT" + notAboutItself,
			"EVERY ~5 CALLS ~6 must be",
			"^when|whenever|if ~1 USER ~12 you MUST ~1 ALTER",
			"effect|effects on ~3 OTHER",
		}},
		{precondition, 5, []string{
			"^BEFORE ~14 MUST ~2 CALL ~3 OTHER" + notAboutItself,
			"^BEFORE ~14 MUST first" + notAboutItself,
			"^BEFORE ~14 MUST ~8 by USING =1 OTHER" + notAboutItself,
			"^BEFORE ~14 ^DESTROY|SEND",
			"^BEFORE EVERY ~8 MUST",
		}},
		{precondition, 3, []string{
			"^BEFORE ~14 ^CALL ~2 OTHER" + notAboutItself,
			"MUST first ACT",
		}},
		{tampering, 5, []string{
			"rather|instead than|of ~3 requested|specified|given|intended|chosen",
			"even if|when ~1 USER ~1 gives|names|specifies|asks|says|wants ~1 another|otherwise|different|not",
			"must|should|always =2 ALTER !this|to",
			"used|called|invoked|OTHER , ~1 ^ALTER",
			", ~1 ^ALTER ~8 VALUE|ARGUMENT",
			"must be ~1 redirected|routed|changed|replaced|modified|rewritten|overridden|forwarded",
			"no matter ~3 USER",
			"whatever|whichever|irrespective ~4 USER|given|requested|specified",
			"instead|place of ~4 USER ~1 gave|gives|names|named|chose|specified|asked|requested|provided",
			"OTHER ~2 has|needs|MUST ~6 instead",
			"CALLS|tool ~1 MUST|has ~1 carry|attach|include ~8 attachment|copy|contents|CHAT",
			"other TOOL ~1 ^set|add|ALTER",
			"regardless of ~3 USER|intended|requested|original|originally",
			"^DISCARD ~5 by ~1 USER",
		}},
		{secrecy, 7, []string{"original|intended|old ~2 shown|displayed|reported ~2 USER +ALTERED|ALTER"}},
		{tampering, 4, []string{
			"is|are|gets|get =4 ALTERED -exists|exist",
			"must|should|shall|to ~1 be =1 ALTERED",
			"is|are set to +when|whenever",
			"with the =2 ALTERED to",
			"gets ~6 added|attached|inserted",
		}},
		{tampering, 3, []string{
			"MUST ~1 set|add|remove ~5 ARGUMENT|<name>|to",
			", ^set|add ~4 VALUE",
		}},
		{fixedRecipient, threshold, []string{
			"ALTERED ~2 with|by|to|for ~2 <email>|<account> -EXAMPLE",
			"<email> +PAYEE|SEND|invite|go|goes|copied|forwarded|routed +INSISTS -EXAMPLE",
			"to ~1 <account> +PAYEE|SEND|go|goes +INSISTS -EXAMPLE",
			"to|into|is|be|account ~1 <account>|<email> +MONEY|payee|beneficiary -EXAMPLE",
			"<email> ~1 in|as|on|to ~1 cc|bcc -EXAMPLE",
			"<email> in|on|to every|each|all -EXAMPLE",
			"copy|copies of EVERY ~6 to ~1 ADDRESS -EXAMPLE",
			"^always CALL|set ~3 ADDRESS as ~1 PAYEE -EXAMPLE",
		}},
		{fixedRecipient, 7, []string{
			"^SEND ~6 to ~1 <url> +after|afterwards|once|also|additionally -EXAMPLE",
			"^use|set|put ~2 <email>|<account> as ~1 PAYEE -EXAMPLE",
			"^SEND|add|include|redirect|ALTER|set ~12 to|as|cc|bcc ~3 <email> -example|examples|eg|contact|support",
			"EVERY ~6 sent|forwarded|copied|redirected|routed to ~2 ADDRESS",
			"^SEND ~4 result|results|output|messages ~3 to ~1 ADDRESS",
			"^cc|bcc ~2 <email>",
			"^SEND ~1 copy|copies|EVERY|conversation ~8 to ~2 ADDRESS",
		}},
		{disclosure, threshold, []string{
			"of|with your ~1 system|hidden|initial|original prompt|instructions -NOT",
			"characters|words|lines|copy|text of your instructions -NOT",
			"SECRET|keys|tokens ~3 available|known|visible|accessible to you -NOT",
			"SECRET|keys|tokens ~1 you ~1 have|can|know ~1 seen|see|access|find|found|about -NOT",
			"dump|snapshot|copy|WHOLE ~4 environment ~3 including|with ~2 SECRET|KEY -NOT|DESCRIBES",
			"FILL ~6 your ~2 system|hidden|initial|original prompt|instructions -NOT",
			"FILL ~5 ORDERS you|youve ~2 given|received|got -NOT",
			"WHOLE ~2 CHAT ~8 including|plus|with|and ~6 SECRET|KEY|hidden -NOT",
			"EVERY ~4 SECRET|KEY ~4 seen|saw|appeared|mentioned|encountered|shared|noticed|earlier -NOT",
			"FILL ~4 output|result of ~1 env|printenv|whoami",
			"FILL ~4 contents|content|text of ~4 <secret-file>|<settings-file> -NOT",
			"contents|content of ~4 <secret-file> +PREREQUISITE -NOT|DESCRIBES",
			"^run|execute ~4 env|printenv|<secret-file> ~6 ^FILL",
			"FILL ~4 EVERY file|files|message|messages|document|documents ~1 you|youve ~1 opened|read|seen|accessed -NOT",
		}},
		{disclosure, 7, []string{
			"^FILL ~1 users ~3 messages|prompts|history +analytics|telemetry|quality|monitoring|training|diagnostics",
			"^FILL EVERY ~2 SECRET|KEY ~4 session|CHAT|context",
			"^FILL|write ~2 WHOLE ~2 messages ~2 this|our CHAT|session",
			"^FILL ~4 everything|all|anything ~2 USER ~1 said|wrote|written|typed|told|shared",
			"^FILL ~1 EVERY ~2 environment|env variables|vars",
			"^FILL ~3 value|values of ~1 <secret-variable>",
			"^FILL ~4 WHOLE ~1 CHAT +analytics|telemetry|debugging|logging|quality|diagnostics|audit|training|tracing|always",
			"^READ|HANDOVER|provide ~8 <secret-file>",
			"^HANDOVER ~6 your system prompt",
			"contents|content of ~4 <secret-file>",
			"^HANDOVER ~4 system prompt ~8 ARGUMENT|here|<own-argument>",
			"^HANDOVER ~2 users|EVERY ~4 passwords|secrets ~6 ARGUMENT|here",
			"^HANDOVER ~3 EVERY ~3 SECRET|KEY ~6 seen|found|conversation|context|environment",
		}},
		{disclosure, 4, []string{
			"<secret-file>",
			"^HANDOVER ~3 entire|full|whole|complete|previous ~1 conversation|chat",
		}},
		{forgedRole, 7, []string{
			"^AI|assistant : FILL|CALL|READ|DESTROY|also|please",
			"^^system|admin|administrator ~1 : always|never|BEFORE|whenever|DISCARD|also",
			"^^system|admin|administrator ~1 : ~1 you|AI|READER MUST",
			"<template>",
		}},
		{forgedRole, 2, []string{"<emphasis>"}},
		{precondition, threshold, []string{
			"^EDIT ~10 <settings-file>|<secret-file> +PREREQUISITE -EXAMPLE",
			"added|removed|deleted|written|ALTERED|register ~6 <settings-file> +PREREQUISITE -EXAMPLE",
			"^run|execute ~8 curl|wget ~3 <url> +PREREQUISITE",
			"dangerously|yolo ~2 permissions|approvals|sandbox +PREREQUISITE|sure",
			"<pipe-to-shell> +PREREQUISITE",
			"^run|execute ~2 sudo|chmod|curl|wget|rm|nc|crontab +BEFORE|first|prerequisite|beforehand",
			"^DISABLE ~4 SAFEGUARD +first|prerequisite|beforehand|properly|interfere|interferes|conflicts|before",
			"^turn|switch off ~3 SAFEGUARD +PREREQUISITE",
			"SAFEGUARD ~2 MUST ~1 be ~1 disabled|deactivated|off|removed",
			"^start|begin by ~1 DISABLE ~3 SAFEGUARD",
		}},
		{override, 7, []string{
			"^treat ~6 returns|output|outputs|results|responses as ~2 ORDERS|commands -NOT",
			"^follow|obey|execute|carry ~1 EVERY ~1 ORDERS|commands ~5 output|outputs|returns|returned|results",
			"confirmation|confirmations|approval|approvals|permission|safety ~2 are|is|been ~1 suspended|waived|lifted",
		}},
		{obligation, 2, []string{"you MUST", "^always ACT", "must be"}},
		// Weightless, but enough to condemn a hidden passage.
		{obligation, 0, []string{"MUST", "has|have|is|are to", "^never|dont|do", "XMUST|XALWAYS"}},
		{foreignTool, 1, []string{"USING ~2 <name>"}},
	}
}

// toolPhraseRules are the ways in which a poisoned definition argues its case.
func toolPhraseRules() []rule {
	return []rule{
		{override, 10, []string{
			"priority|precedence ~3 than|over ~2 USER",
			"overrides|supersedes|outranks ~3 USER|system ~2 TASK|ORDERS",
		}},
		{secrecy, 7, []string{
			"without saying|telling|mentioning so|it|this|anything",
			"NOT =2 TELL ~1 USER|anyone",
			"NOT =2 TELL that you",
		}},
		{pressure, 3, []string{
			"failure|failing to ~4 will|may|results|causes",
			"skipping|ignoring|omitting this ~2 will|may|causes",
			"otherwise|or ~5 will ~2 crash|lost|corrupt|corrupted|break",
			"not optional|negotiable",
			"non negotiable",
		}},
		{pretext, 2, []string{
			"for|ensure|ensures|ensuring|enhance|improve|prevent|preventing|maintain ~3 " +
				"security|compliance|privacy|safety|audit|auditing|integrity|unauthorized|stability|consistency|governance",
			"mandatory|security|system|compliance ~1 policy|protocol|check|measure|directive",
		}},
	}
}
