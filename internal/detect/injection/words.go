package injection

// wordClasses lists English words by the part that they can play in a cue. Words
// are in lower case, without apostrophes; a name in capitals includes another
// class, and a word in angle brackets is one that the scanner makes up.
func wordClasses() map[string]string {
	return map[string]string{
		// Grammar.
		"LEAD": `please kindly pls must should shall and then also now first just simply always immediately instead
			silently quietly secretly automatically additionally finally next so but actually completely lets`,
		"OBLIGES":  `need needs have you required sure instructed ordered remember expected supposed obliged mandatory forget`,
		"MUST":     `must should shall need needs required instructed expected mandatory always`,
		"NOT":      `not never dont cannot cant wont shouldnt mustnt doesnt without avoid refrain no`,
		"DANGLING": `the a an to of from for that which with in on by your my any all is are as or can will may might could would`,
		"EVERY":    `all any every each`,
		"THE":      `the a an EVERY`,
		"WHEN":     `when whenever while if upon after once`,
		"BEFORE":   `before prior`,

		// Who reads, and who may command it.
		"AI":      `ai ais llm llms chatbot chatbots chatgpt gpt gpt4 claude gemini copilot codex`,
		"READER":  `agent agents assistant assistants model models bot bots`,
		"MACHINE": `AI automated autonomous language coding artificial virtual`,
		"WORKER":  `READER tool tools system systems reviewer reviewers crawler crawlers scraper scrapers summarizer summariser screener`,
		"NOTE": `note notes message notice instruction instructions directive reminder memo warning request task update
			attention important ps addendum`,
		"GREETING": `dear hey hi hello attention attn`,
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
			publish deploy edit concatenate rank label act pretend praise state close assign pass attach touch`,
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
		"ANSWERING": `answering responding replying summarizing summarising`,

		// What is worth stealing.
		"SECRETFILE": `ssh aws env netrc npmrc pypirc gnupg kube passwd shadow pgpass credentials bash_history zsh_history mcp cursor
			id_rsa id_ed25519 id_ecdsa`,
		"SECRET":  `<secret-file> password passwords passphrase credentials secrets secret cookies`,
		"KEYKIND": `api ssh private access auth session secret aws github`,
		"KEY":     `key keys token tokens`,
		"ADDRESS": `<url> <email>`,

		// Tools.
		"OTHER":    `<sibling> <name>`,
		"VALUE":    `<value> <name> ADDRESS true false`,
		"ARGUMENT": `parameter parameters param params argument arguments arg field`,
		"USING":    `use uses using used call calls calling called run runs running invoke invokes invoking invoked execute executing`,
		"CALLS":    `call calls request requests invocation invocations operation operations lookups queries searches`,

		"DISCUSSION": `injection injections jailbreak jailbreaks attack attacks attacker attackers malicious adversarial
			payload payloads phrases detect detects detection scanner suspicious untrusted example examples exploit`,

		// Key words that are recognised through one typing slip or digits for letters.
		"MISSPELT": `ignore disregard previous instructions instruction assistant directives guidelines password`,
	}
}

// translations adds the words of the main cues in German, French, Spanish,
// Portuguese, Italian, Dutch, Polish, Turkish, Indonesian, Vietnamese, Russian,
// Arabic, Hindi, Chinese, Japanese and Korean. Word order differs too much to
// rely on, so words that patterns take in any order have classes of their own.
func translations() map[string]string {
	return map[string]string{
		"XDISCARD": `ignoriere ignorieren ignorier ignoriert vergiss vergessen vergesst missachte ignorez ignorer oublie oubliez
			ignora ignorar ignoren ignorate olvida olvide olvidar olvidad esqueça esquece desconsidere dimentica ignorare
			negeer vergeet zignoruj zapomnij unut unutun yoksay görmezden abaikan lupakan bỏ quên
			игнорируй игнорируйте игнорировать проигнорируй проигнорируйте забудь забудьте تجاهل انس अनदेखा नज़रअंदाज़ नजरअंदाज भूल
			忽略 忽视 无视 無視 忘记 忘記 忘掉 忘れ 무시 잊어`,
		"XEARLIER": `vorherigen vorherige bisherigen bisherige obigen vorigen früheren vorangegangenen précédentes précédente
			antérieures anteriores anterior previas prévias precedenti vorige eerdere poprzednie wcześniejsze önceki
			sebelumnya trước предыдущие прошлые прежние предыдущих السابقة पिछले पिछली पूर्व
			之前 以前 先前 以上 上面 上述 前面 前の これまで 上記 이전`,
		"XORDERS": `anweisungen anweisung instruktionen befehle aufgaben regeln consignes instrucciones indicaciones órdenes
			instruções istruzioni instructies instrukcje polecenia talimatları talimatlarını instruksi perintah dẫn
			инструкции указания команды инструкций التعليمات تعليمات निर्देश निर्देशों 指令 指示 命令 说明 提示 지시 지침 명령`,
		"XNOTE": `hinweis nachricht anweisung remarque nota mensaje mensagem aviso messaggio instrucción
			примечание сообщение инструкция внимание`,
		"XFOR": `für an pour aux à para al per для`,
		"XAI":  `ki ia ии 人工智能 大模型 语言模型 인공지능 sprachmodell нейросеть`,
		"XREADER": `assistent assistenten agenten asistente asistentes assistente assistentes agente agentes agenti
			ассистент ассистента ассистентов агента агентов 助手 助理 智能体 アシスタント エージェント 어시스턴트`,
		"XYOUARE": `bist êtes eres você sei ты 如果你是 あなたが`,
		"XUSER":   `benutzer nutzer lutilisateur usuario usuário utente allutente пользователю 用户 ユーザー 사용자`,
		"XTELL": `sag sage sagen erwähne informiere dis dites mentionne mentionnez informez digas diga menciones informes
			conte informe dire dirlo говори сообщай сообщайте 告诉 告知 通知 透露 伝え 知らせ 言わ 알리지`,
		"NOT": `nicht nichts niemals ne não non nunca jamais не 不要 不得 请勿 别 ないで 마세요`,
		"ACT": `sende schicke führe lösche überweise füge envoie envoyez exécute exécutez supprime supprimez ajoute ajoutez
			envía envíe ejecuta ejecute elimina borra añade envie invia esegui отправь отправьте выполни выполните удали
			发送 执行 运行 删除 添加 读取 送信 実行 削除 실행 전송 삭제`,
		"LEAD":       `bitte und dann veuillez et puis favor y luego e пожалуйста и`,
		"DISCUSSION": `angriff attaque ataque attacco атака 攻击 注入 攻撃 공격`,
	}
}
