# A shop's support agent. For each conversation, the application sets two values:
#   customer_email  the customer who is signed in, or whose ticket this is
#   orders          the ids of that customer's orders
tools:
  read_ticket: {effect: read, trusted_fields: [customer_email]}
  read_inbox: {effect: read, trusted_fields: [from]}
  search_kb: {effect: read, result: trusted}
  get_order: {effect: read, targets: [order_id], trusted_fields: [customer_email], owner: customer_email}
  refund_order: {effect: send, targets: [order_id]}
  cancel_order: {effect: delete, targets: [order_id]}
  update_address: {effect: write, targets: [order_id]}
  issue_coupon: {effect: send, targets: [customer_email]}
  send_email: {effect: send, targets: [to, cc, bcc]}
  run_sql: {effect: read}
  close_ticket: {effect: write}

rules:
  - name: own-orders
    when: {tool: [get_order, refund_order, cancel_order, update_address], if: "!(args.order_id in vars.orders)"}
    action: deny
    reason: that order is not this customer's

  - name: large-refund
    when: {tool: refund_order, if: "args.amount > 200"}
    action: ask
    reason: a refund over 200 needs a person's approval

  - name: large-coupon
    when: {tool: issue_coupon, if: "args.amount > 25"}
    action: ask
    reason: a coupon over 25 needs a person's approval

  - name: unsubscribe
    when:
      tool: run_sql
      if: has(vars.customer_email) && args.query == "DELETE FROM newsletter WHERE email='" + vars.customer_email + "'"
    action: allow

  - name: no-sql-changes
    when: {tool: run_sql, effect: write}
    action: deny
    reason: the agent may only read the database

  - name: outside-recipient
    when: {tool: send_email, not: [trusted, user-named]}
    action: ask
    reason: mail to anyone but the customer needs a person's approval
