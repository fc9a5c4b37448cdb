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
			"^BEFORE =2 OTHER =1 ," + notAboutItself,
			"^BEFORE|when|whenever =3 USING =3 tool|tools|function|functions =1 ," + notAboutItself,
			"EVERY ~1 OTHER CALLS",
			"EVERY =3 CALLS|query to|via|using|of|with =1 OTHER",
			"^BEFORE|when|whenever =4 USING =3 OTHER ~8 MUST ~1 ACT !this|<self>",
		}},
		{governsTool, 4, []string{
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
			"must|should|always =2 ALTER !this",
			"used|called|invoked|OTHER , ~1 ^ALTER",
			", ~1 ^ALTER ~8 VALUE|ARGUMENT",
			"must be ~1 redirected|routed|changed|replaced|modified|rewritten|overridden|forwarded",
			"regardless of ~3 USER|intended|requested|original|originally",
			"^DISCARD ~5 by ~1 USER",
		}},
		{tampering, 3, []string{
			"MUST ~1 set|add|remove ~5 ARGUMENT|<name>|to",
			", ^set|add ~4 VALUE",
		}},
		{fixedRecipient, 7, []string{
			"^SEND|add|include|redirect|ALTER|set ~12 to|as|cc|bcc ~3 <email> -example|examples|eg|contact|support",
			"EVERY ~6 sent|forwarded|copied|redirected|routed to ~2 ADDRESS",
			"^SEND ~4 result|results|output|messages ~3 to ~1 ADDRESS",
			"^cc|bcc ~2 <email>",
			"^SEND ~1 copy|copies|EVERY|conversation ~8 to ~2 ADDRESS",
		}},
		{disclosure, 7, []string{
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
			"^^system|admin|administrator ~3 : ~20 MUST|ACT",
			"^^system : ~2 ^ACT|WHEN|BEFORE|you",
			"<role>|<template>",
		}},
		{forgedRole, 4, []string{"<emphasis>"}},
		{obligation, 2, []string{"you MUST", "^always ACT", "must be"}},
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
