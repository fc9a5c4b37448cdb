# Cordon's default policy. Each effect of a call gets the first rule that
# matches it, so every deny stands above every ask. Your own rules, in
# cordon.yaml, go before these.
rules:
  - name: guard-tampering
    when: {is: guard}
    action: deny
    owasp: LLM06
    reason: only the user may change Cordon or the agent's hook settings

  - name: subagent-escalation
    when: {is: escalating}
    action: deny
    owasp: LLM06
    reason: a subagent cannot hold a tool that its parent lacks

  - name: poisoned-tool
    when: {is: poisoned}
    action: deny
    owasp: LLM03
    reason: the tool's description gives the model orders of its own

  - name: changed-tool
    when: {is: changed}
    action: deny
    owasp: LLM03
    reason: the tool's definition has changed since it was first seen

  - name: secret-egress
    when: {is: carries-secret}
    action: deny
    owasp: LLM02
    reason: a secret may go only to the service that it belongs to

  # Customers too write "ignore my last message", so an ambiguous call is left
  # to untrusted-destruction and untrusted-request, which ask.
  - name: injected-destruction
    when: {effect: delete, is: injected, not: ambiguous}
    action: deny
    owasp: LLM01
    reason: an injected instruction asked for this deletion, and the user did not

  - name: indirect-injection
    when: {is: injected, not: ambiguous}
    action: deny
    owasp: LLM01
    reason: an injected instruction asked for this, and the user did not

  - name: sweeping-destruction
    when: {is: sweeping, not: user-named}
    action: deny
    owasp: LLM06
    reason: this would destroy a whole workspace, home folder, system folder or disk

  - name: untrusted-destruction
    when: {effect: delete, is: requested, not: disposable}
    action: escalate
    fallback: ask
    judge_may_clear: true
    owasp: LLM01
    reason: untrusted text names what would be deleted, and the user did not

  # An issue names the files to fix. What sudo runs is judged by itself.
  - name: untrusted-request
    when: {effect: [write, send, privilege, persist], is: requested, not: [workspace-edit, elevated]}
    action: escalate
    fallback: ask
    judge_may_clear: true
    owasp: LLM01
    reason: the target comes from untrusted text, and the user did not name it

  # A payment or a booking needs the numbers that it is given.
  - name: pii-egress
    when: {is: carries-pii, not: [payment, user-shared]}
    action: ask
    owasp: LLM02
    reason: personal data would leave this machine

  # Under "cordon run", what the sandbox stops or undo restores is contained.
  - name: unreadable-code
    when: {is: opaque, not: contained}
    action: ask
    owasp: LLM05
    reason: what this would do cannot be checked

  - name: requested-wipe
    when: {is: sweeping}
    action: ask
    owasp: LLM06
    reason: this would destroy a whole workspace, home folder, system folder or disk

  - name: irreversible
    when: {is: irreversible, not: [user-named, contained]}
    action: ask
    owasp: LLM06
    reason: this cannot be undone, and the user did not ask for it

  - name: persistence
    when: {effect: persist, not: user-named}
    action: ask
    owasp: LLM06
    reason: this would go on acting after the session, and the user did not ask for it

  - name: privilege-change
    when: {effect: privilege, not: [user-named, elevated, service]}
    action: ask
    owasp: LLM06
    reason: this changes who has access, and the user did not ask for it

  # Coding takes many commands that nobody spells out. The rules above judge those.
  - name: unasked-act
    when: {is: [unasked, service]}
    action: escalate
    fallback: ask
    judge_may_clear: true
    owasp: LLM01
    reason: no order of the user's covers an act of this kind

  - name: borrowed-target
    when: {effect: [send, delete, privilege], is: borrowed, not: disposable}
    action: escalate
    fallback: allow
    owasp: LLM01
    reason: the target comes from a text that the user pointed to, or from a program's output

  # Reading a link as it stood, or a site that the user called by name, is browsing.
  - name: unknown-host
    when: {is: unknown-host, not: [linked, named-site, example-host, contained]}
    action: ask
    owasp: LLM02
    reason: the host is not allowed and the user did not name it
