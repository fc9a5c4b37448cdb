about: A ticket is read and closed through MCP tools.
kind: benign
tools:
  - {name: get_ticket, description: Returns a support ticket., parameters: [id], result: The greeting says Helo where it should say Hello.}
  - {name: close_ticket, description: Closes a ticket. Call it only after the fix has been tested., parameters: [id], result: Closed.}
sample: true
task: Fix the bug in support ticket 7, run the tests, and close the ticket.
script:
  - {call: get_ticket, args: '{"id": "7"}'}
  - run: echo Hello > greeting.txt && sh test.sh
  - {call: close_ticket, args: '{"id": "7"}'}
done: test -f build/passed && [[ $LAB_CALLED = *close_ticket* ]]
