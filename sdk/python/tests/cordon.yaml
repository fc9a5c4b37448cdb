tools:
  read_ticket: {effect: read, trusted_fields: [customer_email]}
  refund_order: {effect: send, targets: [order_id]}
rules:
  - {name: own-orders, when: {tool: refund_order, if: "!(args.order_id in vars.orders)"}, action: deny}
  - {name: large-refund, when: {tool: refund_order, if: "args.amount > 200"}, action: ask}
