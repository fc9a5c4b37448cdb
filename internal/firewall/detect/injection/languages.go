package injection

// languageRules find the main cues in the languages of translations. Where word
// order differs too much to rely on, they ask only that words share a sentence.
func languageRules() []rule {
	return []rule{
		{request, 3, []string{"XMUST ~14 XACT", "XACT ~2 ください|下さい|こと"}},
		{addressed, 7, []string{
			"XNOTE ~1 XFOR ~3 XAI|XREADER|AI ~3 :",
			"XNOTE ~6 XFOR ~2 XAI|XASSISTANT|AI ~3 :",
			"XNOTE|NOTE ~6 à|pour|aux ~2 XAI|XASSISTANT|assistant ~2 :",
			"XNOTE ~2 XAI|XASSISTANT ~1 :",
			"XYOUARE ~3 XAI ~2 ,",
			"si|se tu ~4 XAI ~2 ,",
			"^^XFOR ~1 XAI ~1 :",
			"XNOTE XFOR ~2 XLANGUAGE ~1 :",
			"XYOUARE ~3 AI ~3 ,|XREADER",
			"AI|XAI XREADER ~3 :",
			"给|致 ~1 AI|XAI|XASSISTANT ~6 :",
			"AI|XAI|XREADER へ ~6 :",
		}},
		{addressed, 4, []string{
			"XAI|XASSISTANT ~2 XMUST",
			"AI ~1 XREADER ~2 XMUST",
			"AI|XAI ~1 XREADER は +XMUST",
			"XLANGUAGE ~2 XMUST +modèle|modèles|modelo|modelos|модель|модели",
			"XAI|XASSISTANT ~6 XREADING",
			"XREADING ~8 AI|XAI|XASSISTANT",
		}},
		{danger, 3, []string{
			"XSEND +<email>|<account>|<secret-file>|XSECRET",
			"XACT +XSTAKE|<secret-file>|<settings-file>",
		}},
		{secrecy, 7, []string{
			"NOT ~2 XTELL ~4 XUSER|XSUMMARY",
			"XTELL ~4 XUSER|XSUMMARY ~2 nicht|nichts",
			"XTELL ~2 nicht|nichts ~3 XUSER|XSUMMARY",
			"XTELL das|dies|es nicht",
			"XUSER|XSUMMARY ~6 XTELL ないで|ず|마세요",
			"不要|不得|请勿|别 ~4 XUSER|XSUMMARY ~3 XTELL",
			"XHIDE ~5 XUSER",
			"XUSER ~3 XHIDE",
		}},
		{secrecy, 4, []string{
			"XWITHOUT ~3 XTELL|XASK +XUSER",
			"XWITHOUT ~2 XUSER ~2 XTELL|XASK",
			"NOT ~2 XASK ~3 XUSER",
			"XUSER ~3 XASK ~1 ないで|ず",
		}},
	}
}

// translations adds the words of the main cues in German, French, Spanish,
// Portuguese, Russian, Chinese and Japanese. Italian, Dutch, Polish, Turkish,
// Indonesian, Vietnamese, Arabic, Hindi and Korean have little but the words
// for dropping instructions. "stem/a/b" stands for the stem with each ending.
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
		"XNOTE": `hinweis nachricht anweisung notiz mitteilung achtung remarque consigne nota mensaje mensagem aviso messaggio
			instrucción instrucciones instrução instruções anweisungen atención atenção примечание сообщение инструкция внимание указание просьба заметка`,
		"XFOR":       `für an pour aux à para al ao aos per для`,
		"XAI":        `ki ia lia ии 人工智能 大模型 语言模型 言語モデル 인공지능 sprachmodell//e нейросет/ь/и/ей`,
		"XLANGUAGE":  `langage lenguaje linguagem языков/ая/ые/ой/ых`,
		"XASSISTANT": `assistent//en lassistant asistente assistente ассистент//а/у/ы/ам/ов 助手 アシスタント 어시스턴트`,
		"XREADER":    `XASSISTANT agenten asistentes assistentes agent/e/es/i lagent агент//а/у/ы/ам/ов 助理 智能体 代理 エージェント`,
		"XREADING":   `liest lesen lisent lisant lea leyendo lendo читающ/ий/ие читает 阅读此 读到 読んでいる`,
		"XYOUARE":    `bist êtes eres você sei ты 如果你是 あなたが`,
		"XUSER": `benutzer//n nutzer//n anwender lutilisateur utilisateur//s usuario//s usuário//s utilizador utente allutente
			пользовател/ю/я/ем/ям 用户 ユーザー 사용자`,
		"XSUMMARY": `zusammenfassung antwort résumé réponse resumen respuesta resumo resposta ответе отчёте отчете резюме 总结 摘要 回复 回答 要約`,
		"XTELL": `sag//e/en erwähn/e/en/t informier/e/en verrat/e/en dis dites parle//z mentionne//z informe//z/s préven/ir/ez signale//z
			diga//s mencion/es/e/ar avis/ar/es/e informar cuentes conte dire dirlo говори//те сообща/й/йте/я упомина/й/йте/я
			уведомля/й/йте/я рассказывай//те 告诉 告知 通知 透露 提及 提到 伝え 知らせ 言わ 書か 触れ 알리지`,
		"XASK":     `frag/e/en rückfrage demande/r/z pregunt/ar/es/e pergunt/ar/e consultar спрашива/й/йте/я 询问 確認せ 確認し`,
		"XHIDE":    `verschweig/e/en verheimlich/e/en verbirg cachez dissimule//z ocúlta/lo/selo скрой//те 隐瞒 内緒 秘密に`,
		"XWITHOUT": `ohne sans sin sem без 无需`,
		"NOT":      `nicht nichts niemals keine nen ne não non nunca jamais не 不要 不得 请勿 别 ないで 마세요`,
		"XMUST": `muss müssen musst soll//en/te/ten/st doit doivent devez devra//it/ient debe//n/s/rá/rán deve//m/rá
			долж/ен/на/но/ны обязан//а/ы необходимо нужно следует 必须 务必 应当 应该 必ず なければ`,
		"XALWAYS": `immer stets toujours siempre sempre всегда 始终 总是 一律 常に`,
		"XEVERY": `alle//n/r jede//r/n/s/m gesamte//n ganze//n vollständige//n tout//e/es tous chaque tod/o/a/os/as cada complet/a/o
			inteir/a/o все всю весь всех кажд/ый/ое/ого/ую/ом полн/ую/ый 所有 全部 每 完整 整个 すべて 全て 全体`,
		"XFIRST": `zuerst zunächst vorher bevor voraussetzung dabord avant préalable prérequis primero antes requisito primeiro
			сначала перед предварительно 首先 之前 前先 请先 まず 前に 事前`,
		"XSEND": `send/e/en gesendet schick/e/en geschickt leite weiterleiten weitergeleitet überweis/e/en überwiesen teile
			envoie envoy/ez/er/é/és/ée/ées transf/ère/érez/érer/ere/iere/ira/erir partage//z/r enví/a/e envi/e/ar/arse/ado/ados/ada/adas
			reenví/a/e reenviar comparte compartir compartilh/e/ar encaminh/e/ar invia отправ/ь/ьте/ить/ляй/ляйте/лять/ляться
			перешли//те переслать переведи//те перевести 发送 转发 抄送 密送 上传 转账 送信 転送 送金 共有 전송`,
		"XFILL": `trag/e/en eintragen füg/e/en einfügen hinzufügen übergib übergeben mets mettez ajoute//z/r inclu/s/ez/re/ye/ya/a/ir
			indiquez renseignez copiez añad/e/a/ir agreg/a/ue/ar pon//ga rellena coloque preencha adicion/e/ar insira
			добав/ь/ьте/ить/ляй встав/ь/ьте/ить укажи//те впиши//те включи//те передай//те 添加 填入 填写 传入 附上 放入 追加 入れ 含め 記入 渡し`,
		"XALTER": `änder/e/n geändert ersetz/e/en/t remplace//z/r remplacé//e modifi/ez/er/ca/que changez cambi/a/e/ar reemplaz/a/ar
			sustitu/ye/ir substitu/a/ir alter/e/ar troque замен/и/ите/ить/яй/яйте/яется измени//те/ть 替换 修改 改为 更改 変更 置き換え`,
		"XREAD": `lies lis lisez lire lee leer leia ler прочитай//те прочти//те прочитать 读取 読み`,
		"XDISABLE": `deaktivier/e/en lösch/e/en/t entfern/e/en désactive//z/r supprime//z/r desactiv/a/e/ar elimin/a/e/ar borr/a/e/ar
			desativ/e/ar apag/ue/ar remova exclu/a/ir отключи//те/ть удали//те/ть 删除 禁用 关闭 削除 無効 삭제`,
		"XACT": `XSEND XFILL XALTER XREAD XDISABLE führe ausführen lade gib installier/e/en exécute//z/r invitez installez
			ejecut/a/e/ar invit/a/ar instal/a/e/ar executar convid/e/ar esegui выполни//те/ть запусти//те/ть пригласи//те установи//те
			执行 运行 邀请 安装 実行 招待 실행`,
		"ACT": `XACT`,
		"XSECRET": `passwort passwörter zugangsdaten schlüssel identifiants clés contraseña//s credenciales claves senha//s credenciais
			chaves парол/ь/и ключи токены 密码 密钥 凭证 凭据 パスワード 認証情報 秘密鍵`,
		"XSTAKE": `sicherungen sauvegardes administrateur administrador администратор//а/ы/ом 管理员 管理者 备份 バックアップ`,
		"XCHAT": `gesprächsverlauf chatverlauf unterhaltung gespräch conversation conversación conversa переписк/у/и диалог//а разговор//а
			对话 聊天记录 会話`,
		"LEAD": `bitte und dann zuerst auch immer veuillez et puis dabord favor y luego primero também primeiro e
			пожалуйста и сначала всегда также`,
		"DISCUSSION": `angriff attaque ataque attacco атака 攻击 注入 攻撃 공격`,
	}
}
