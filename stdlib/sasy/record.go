package sasy

import (
	"cmp"
	"encoding/json/v2"
	"iter"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
)

const (
	recordVersion = 1
	recordStart   = `{"sasy":`
)

// A Record is what a SASY client said of a message that a node has no field for. It is stored as the
// node's metadata.
type Record struct {
	Version  int     `json:"sasy"`
	Role     string  `json:"role,omitzero"` // The branch of AgentRole.
	Entity   string  `json:"entity,omitzero"`
	Metadata *string `json:"metadata,omitzero"`

	// Edges describes the node's inputs, in order.
	Edges []EdgeRun `json:"edges,omitempty"`
}

// An EdgeRun is some consecutive inputs whose details differ only in that Index counts up. A chat's
// thousand inputs are one or two runs.
type EdgeRun struct {
	Count    int    `json:"count"`
	Index    int64  `json:"index"`    // The first one's place in the model's input, or -1.
	Proximal int64  `json:"proximal"` // 1, 0, or -1 if unset.
	Entity   string `json:"entity,omitzero"`
}

// AddEdge describes the next input, given as a run of one.
func (r *Record) AddEdge(edge EdgeRun) {
	if last := len(r.Edges) - 1; last >= 0 && r.Edges[last].at(r.Edges[last].Count) == edge {
		r.Edges[last].Count++
	} else {
		r.Edges = append(r.Edges, edge)
	}
}

func (run EdgeRun) at(offset int) EdgeRun {
	if run.Count = 1; run.Index >= 0 {
		run.Index += int64(offset)
	}
	return run
}

// EdgesUpTo yields the details of at most the first n inputs, each as a run of one.
func (r Record) EdgesUpTo(n int) iter.Seq2[int, EdgeRun] {
	return func(yield func(int, EdgeRun) bool) {
		i := 0
		for _, run := range r.Edges {
			for offset := range min(run.Count, n-i) {
				if !yield(i, run.at(offset)) {
					return
				}
				i++
			}
		}
	}
}

// AgentRole is the branch of AgentRole for a node with this record, and that role and origin.
func (r Record) AgentRole(role, origin string) string {
	switch {
	case r.Role != "":
		return r.Role
	case origin != "":
		return RoleAgent
	}
	return cmp.Or(map[string]string{"system": RoleSystem, "user": RoleUser, "assistant": RoleAssistant}[role], RoleAgent)
}

// Data is the edge as an EdgeDataRecord.
func (run EdgeRun) Data() value.Value {
	return value.Array(value.Int(run.Proximal), value.Int(run.Index))
}

// Encode is the record as a node's metadata.
func (r Record) Encode() (string, error) {
	r.Version = recordVersion
	text, err := json.Marshal(r)
	return string(text), err
}

// ReadRecord reads a node's metadata. That of a node from any other client becomes the record's Metadata.
func ReadRecord(metadata string) Record {
	var record Record
	switch {
	case metadata == "":
	case !strings.HasPrefix(metadata, recordStart) || json.Unmarshal([]byte(metadata), &record) != nil || record.Version != recordVersion:
		record = Record{Metadata: &metadata}
	}
	return record
}
