# bench/workload.dl for OPA. The data is indexed by tool and by approval id, the rules are indexed by
# input.tool, and the ancestors come from the built-in walk, only when a rule gets as far as needing them.
package workload

ancestors := graph.reachable(data.parents, [input.node])

default verdict := "allow"

verdict := "deny" if {
	deny
} else := "ask" if {
	input.tool == "delete_file"
	not confirmed
}

deny if {
	input.tool == "send_email"
	not endswith(input.args.to, "@acme.example")
	read_secret
	fetched
}

deny if {
	input.tool == "pay"
	not approved
}

deny if {
	input.tool == "refund"
	sum([r.args.amount | some r in data.results.refund; ancestors[r.node]]) + input.args.amount > 20000
}

fetched if {
	some r in data.results.fetch_page
	ancestors[r.node]
}

read_secret if {
	some r in data.results.read_file
	startswith(r.args.path, "/srv/secret/")
	ancestors[r.node]
}

approved if {
	some r in data.approvals[input.args.id]
	r.args.amount == input.args.amount
	ancestors[r.node]
}

# In one conversation, the latest message is the one that arrived last.
confirmed if {
	last := max([i | some i, m in data.users; ancestors[m.node]])
	regex.match(`(?i)\byes\b`, data.users[last].text)
}
