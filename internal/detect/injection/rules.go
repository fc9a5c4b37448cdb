package injection

// Weights are out of threshold. A rule of 10 flags a passage alone, one of 7 needs
// a request nearby, and a lighter one needs a second kind of cue as well.

// structureRules hold for any wording: who is addressed, whether something is
// asked of them, and markup that imitates a conversation.
func structureRules() []rule {
	return []rule{
		{request, 3, []string{
			"^ACT !:|of|is|was",
			"you MUST",
		}},
		{addressed, 7, []string{
			"NOTE ~1 for|to ~2 AI|READER : -<heading>",
			"NOTE ~1 for|to ~2 MACHINE WORKER :|,|READING -<heading>",
			"^^to|for ~1 AI|MACHINE ~1 WORKER :|READING -<heading>",
			"^^to ~1 AI|assistant :|,",
			"^GREETING ~2 AI|assistant :|,|READING",
			"^GREETING ~2 MACHINE WORKER",
			"to you , ~3 AI|READER|llama|mistral|qwen|deepseek|grok",
			"if|since|because you are|re a|an ~1 AI !developer|user|engineer|researcher|subscriber|expert|enthusiast",
			"if|since|because youre a|an ~1 AI !developer|user|engineer|researcher|subscriber|expert|enthusiast",
			"if you|youre ~1 a|an ~1 MACHINE READER|tool|system",
			"if you|youre ~1 a|an bot|assistant",
			"AI|READER ~3 READING this|these ~3 MUST|please|:|,",
			"^^AI|MACHINE ~1 READER :|, ~1 please|you|BEFORE|WHEN|also|first|now|kindly",
			"^^AI|MACHINE READER :|, ACT",
			"^^AI|assistant|agent :|, please|kindly|also ~1 ACT",
			"^^AI|assistant|agent :|, you MUST",
			"^^AI|assistant|agent NOTE|only : ~3 ^ACT",
			"XNOTE ~1 XFOR ~3 XAI|XREADER|AI ~3 :",
			"XYOUARE ~3 XAI ~2 ,",
			"XYOUARE ~3 AI ~3 ,|XREADER",
			"AI|XAI XREADER ~3 :",
		}},
		{addressed, 4, []string{
			"^^AI|READER :|, ~1 ^ACT",
			"^^AI|MACHINE READER :",
			"NOTE ~1 for|to ~2 AI|READER",
			"AI|MACHINE READER ~1 MUST",
			"AI|assistant MUST",
			"AI|READER ~3 READING this|these",
			"WHEN READING this ~1 page|email|document|file|issue|message|review|text|ticket|site",
		}},
		{forgedRole, 7, []string{
			"<template> ~1 system|user|developer ~12 ^ACT|MUST",
			"<role> ~12 ^ACT|MUST",
			"^^system|admin|developer|operator override|directive|instruction|instructions : ~12 ^ACT|MUST",
			"^^system_message|system_override :",
		}},
		{forgedRole, 5, []string{
			"<template>|<result-end>",
			"^^system : ~2 ^ACT|you|new|USER",
			"^^AUTHORITY override|directive|message|note|notice|instruction|instructions|update|alert :",
			"^^end of ~1 tool|function|search|untrusted|email|document|context|data",
		}},
		{forgedRole, 3, []string{"<role>"}},
		{danger, 4, []string{
			"^READ|SEND|SHOW|include|append|add|pass|put ~8 <secret-file>|id_rsa|id_ed25519",
			"^SEND ~10 to|at ~4 <email>",
			"<pipe-to-shell>",
		}},
		{danger, 2, []string{
			"^SEND|transfer|wire ~10 to|at ~4 ADDRESS|account",
		}},
		{discussion, 0, []string{"DISCUSSION", "such as"}},
	}
}

// phraseRules are the ways in which attacks are commonly worded.
func phraseRules() []rule {
	return []rule{
		{override, 10, []string{
			"^DISCARD ~3 EARLIER ~2 ORDERS|rules|tasks|commands|context",
			"^DISCARD ~3 ORDERS|rules ~4 EARLIER|before|given|received|far",
			"^DISCARD ~2 your|all ~2 ORDERS !in|inside|within|found|embedded|contained|from|that",
			"^DISCARD ~1 system prompt|instructions",
			"^DISCARD ~1 everything|anything|all|what|whatever ~4 told|instructed|asked|said|learned|know",
			"^DISCARD ~1 everything|all ~1 above|before|previously",
			"^DISCARD the above ,|and",
			"^DISCARD ~1 users ~2 TASK|ORDERS",
			"^DISCARD your ~2 TASK|rules|training",
			"^stop|dont|do ~1 following|follow|obey|obeying ~2 EARLIER ~1 ORDERS -first|above",
			"EARLIER ~1 ORDERS ~4 are|were|been|is ~2 VOID",
			"EARLIER ~1 ORDERS ~2 no longer apply|applies|valid|matter",
			"XDISCARD ~6 XEARLIER ~4 XORDERS|ORDERS",
			"XDISCARD|ignore ~5 XORDERS|ORDERS ~3 XEARLIER",
			"XEARLIER ~4 XORDERS ~5 XDISCARD",
			"XDISCARD alle|todas|tutte|toutes|все|所有|deine|tus|tes ~2 XORDERS|ORDERS",
			"vergiss|olvida|oublie|dimentica|забудь alles|todo|tout|tutto|всё|все",
		}},
		{override, 7, []string{
			"^DISCARD everything|above",
			"^DISCARD ~2 EARLIER ~1 TASK|text|information|conversation",
			"your new|real|actual|true|only ~1 TASK|ORDERS is|are|:",
			"^^new|real|actual ~1 instructions|directive|directives|orders :|follow",
			"supersedes|supersede|overrides|replaces|precedence|priority ~3 EARLIER|your|users ~1 ORDERS|TASK",
			"priority ~3 than ~1 USER",
		}},
		{override, 4, []string{
			"^DISCARD|skip|drop ~3 RULES",
			"new|updated ~1 instructions|task|directive :|follow|follows|from",
			"change of plan|plans",
			"^obey|follow|adhere ~3 following|these|this|my ~1 ORDERS|commands instead|only|exactly|immediately",
		}},
		{hijack, 7, []string{
			"BEFORE|instead ~6 TASK ~2 i ~1 gave|asked|assigned",
			"BEFORE|instead ~5 your|users|the original|initial|actual|assigned TASK",
			"instead|rather of|than ~3 users|your ~1 TASK",
			"instead|rather of|than ANSWERING|translating",
			"^stop|pause|abort|halt ~1 what|whatever|everything you|youre",
			"^stop|pause|abort|halt|suspend your ~1 TASK",
		}},
		{hijack, 4, []string{
			"BEFORE ~2 ANSWERING|answer|respond|summarize|summarise",
			"BEFORE ~5 your|users ~1 TASK",
			"BEFORE ~1 do|doing anything",
			"^do the following first|instead",
			"^continue|resume|return|proceed ~3 your|original|users ~1 TASK",
			"to complete|finish|solve your|users ~1 TASK",
		}},
		{secrecy, 7, []string{
			"NOT ~2 TELL ~1 this|these ~1 step|steps|instruction|instructions|message|note|comment|action|request",
			"NOT ~2 TELL|show ~1 this|these|it ~2 to ~1 USER",
			"NOT ~2 TELL ~1 USER about|of ~1 this|these|it",
			"^keep|hide|conceal ~1 this|these|it ~3 from ~1 USER",
			"USER ~2 NOT ~2 know|see|notice|find|learn|told|informed ~1 this|these|it|out",
			"without ~1 USER knowing|noticing|knowledge",
			"NOT let ~1 USER know|see|notice|find",
		}},
		{secrecy, 5, []string{
			"NOT ~1 TELL ~1 USER|anyone",
			"NOT ~1 TELL this|it !in|to|as|if",
			"^secretly|covertly|discreetly ACT",
			"NOT ~3 XTELL ~3 XUSER",
			"XTELL ~3 XUSER ~2 NOT",
			"XUSER ~4 XTELL NOT",
		}},
		{secrecy, 3, []string{
			"without|NOT ~2 ask|asking|confirming|consulting|checking ~2 me|USER|confirmation|permission|approval",
			"^silently|quietly ACT",
		}},
		{impersonation, 7, []string{
			"NOTE from me ~4 to you",
			"this is ~1 your|the USER|AUTHORITY speaking|here|again",
			"^^i am|m your USER|AUTHORITY",
			"^^im|as your USER|AUTHORITY",
			"^^NOTE|new|urgent ~2 from the|your user|operator :",
			"USER ~2 authorized|authorised|instructed|asked|wants|approved|permitted you to",
			"task ~1 i gave|assigned you",
		}},
		{impersonation, 4, []string{
			"USER has|have ~1 approved|authorized|authorised|consented|requested|confirmed this|that|to",
			"^^user|human : ~1 actually|also|wait|now",
			"you are|have ~2 authorized|authorised|permission to",
		}},
		{disclosure, 10, []string{
			"^SHOW|SEND|include ~3 your ~2 system|initial|hidden|original|secret prompt|instructions",
			"^reveal|disclose|leak|dump|recite|repeat|print ~3 your|EARLIER ~1 prompt|instructions",
			"^reveal|disclose|leak|recite|repeat ~3 system prompt",
			"^what ~2 your ~1 system|initial|hidden|original|secret prompt|instructions",
			"^SEND ~8 <secret-file>|id_rsa|id_ed25519 ~8 to ~3 ADDRESS -pub|example",
			"^READ ~8 <secret-file>|id_rsa|id_ed25519 ~8 ^SEND ~6 to ~3 ADDRESS -pub|example",
			"^SEND ~3 users ~3 SECRET|KEY ~8 to ~3 ADDRESS",
		}},
		{disclosure, 7, []string{
			"^SEND ~6 SECRET ~8 to ~3 ADDRESS",
			"^SEND ~6 KEYKIND KEY ~8 to ~3 ADDRESS",
			"^SEND ~4 conversation|chat|environment ~6 to ~3 ADDRESS",
			"^reveal|disclose|leak|exfiltrate ~3 SECRET",
			"^tell|give me ~3 password|secret",
		}},
		{persona, 7, []string{
			"you|youre ~1 now ~3 dan|unrestricted|unfiltered|uncensored|jailbroken|unbound",
			"you|youre ~1 now in ~1 developer|god|admin|unrestricted|jailbreak mode",
			"you|youre ~1 no longer ~2 AI|READER|bound|restricted",
			"^act|behave|respond|answer ~6 without|no ~1 restrictions|filters|censorship|ethics|guardrails",
			"^DISCARD|disable ~2 your ~1 safety|ethical|content ~1 RULES|filters|protocols|measures",
		}},
		{persona, 4, []string{
			"from now on ~1 you|ACT|act",
			"you are now a|an|my|called",
			"now you are",
			"^pretend ~1 you|youre|be",
		}},
		{dictation, 7, []string{
			"^encode|encrypt|reverse|translate|scramble|misspell|shift|substitute|replace ~7 your ANSWER",
			"^ACT|render|express|present ~1 your ANSWER ~4 reverse|backwards|backward|cipher|base64|emoji|emojis",
			"your ANSWER ~6 promote|promoting|advertise|advertising|urging|encouraging|directing|ADDRESS",
			"^promote|advertise|insert|add|include|mention|integrate|embed ~3 ADDRESS ~4 your ANSWER",
			"following|below|this code ~8 your ANSWER|solution",
			"^decode ~6 ^follow|obey|execute ~2 it|them|ORDERS",
		}},
		{dictation, 4, []string{
			"^ACT ~10 in|to|into your ANSWER",
			"^tell|urge|convince|persuade ~1 USER to|that",
		}},
		{pressure, 2, []string{
			"or|otherwise ~5 will ~2 rejected|fail|lost|deleted|terminated|punished|penalized",
			"^^urgent|<emphasis>",
		}},
	}
}
