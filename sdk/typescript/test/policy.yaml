tools:
  read_ticket: {effect: read}
  refund_order: {effect: send, targets: [order_id]}
  send_email: {effect: send, targets: [to]}
rules:
  - name: own-orders
    when: {tool: refund_order, if: "!(args.order_id in vars.orders)"}
    action: deny
    reason: that order is not this customer's
  - name: large-refund
    when: {tool: refund_order, if: "args.amount > 200"}
    action: ask
    reason: a refund over 200 needs approval
