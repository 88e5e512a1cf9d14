package ingest

import (
	"cmp"
	"fmt"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
)

// A record is an event, a message, or the keys around a conversation's messages.
type record struct {
	object
	line int
	size int64
}

type format string

const (
	nativeFormat format = "an event in Forebear's format"
	chatFormat   format = "a chat message"
)

// A conversation is a run of records: an array, the messages of an object, or the top level of a file.
type conversation struct {
	name   string
	isFile bool
	format format
	count  int
	opened bool
	chats  map[string]*chat // By session.

	// The header's keys can follow its messages, as they do when keys are sorted. So messages are held
	// until the header is whole, or until there are more of them than any model would accept.
	header   *record
	holding  bool
	held     []*record
	heldSize int64
}

var headerKeys = []string{"system", "session"}

const maxHeld = 64 << 20

func (r *reader) take(c *conversation, record *record) error {
	if !c.holding {
		return r.convert(c, record)
	}
	c.held = append(c.held, record)
	const overhead = 256
	if c.heldSize += record.size + overhead; c.heldSize > maxHeld {
		return r.release(c)
	}
	return nil
}

func (r *reader) finish(c *conversation) error {
	if c.holding {
		return r.release(c)
	}
	return r.checkHeader(c.header)
}

func (r *reader) checkHeader(header *record) error {
	header.raw("messages")
	if key := header.first("role", "calls"); key != "" {
		header.failf(`an object cannot have both "messages" and %q`, key)
	}
	return r.faultIn(header)
}

// release reads the header, and then the messages that waited for it.
func (r *reader) release(c *conversation) error {
	held := c.held
	c.holding, c.held = false, nil
	c.name = c.header.name("session")
	if system := c.header.get("system"); system != nil {
		members := []member{{"role", []byte(`"system"`)}, {"content", system}}
		held = append([]*record{{members: members, fault: c.header.fault, line: c.header.line}}, held...)
	}
	if err := r.checkHeader(c.header); err != nil {
		return err
	}
	for _, record := range held {
		if err := r.convert(c, record); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) convert(c *conversation, record *record) error {
	if c.count++; c.count == 1 && !c.isFile {
		r.conversations++
		c.name = cmp.Or(c.name, fmt.Sprintf("%s#%d", r.name, r.conversations))
	}
	session := record.name("session")
	var events []monitor.Event
	var context map[string]value.Value
	if c.settleFormat(record) == nativeFormat {
		events, context = []monitor.Event{nativeEvent(&record.object, c.count)}, nativeContext(&record.object)
	} else {
		events = c.chat(session).message(&record.object)
	}
	if *record.fault != nil && !c.isFile { // The whole conversation may be on one line.
		*record.fault = fmt.Errorf("message %d: %w", c.count, *record.fault)
	}
	if err := r.faultIn(record); err != nil {
		return err
	}
	for _, event := range events {
		entry := Entry{Event: event, Place: Place{r.name, record.line}, Session: session, Context: context}
		if session == "" {
			entry.Session, entry.Opens, c.opened = c.name, !c.opened, true
		}
		if !r.yield(entry, nil) {
			return errStopped
		}
	}
	return nil
}

// settleFormat refuses a mixture, in which one reader would skip the keys meant for the other.
func (c *conversation) settleFormat(record *record) format {
	native := record.first("calls", "call", "inputs", "text", "origin")
	chat := record.first("tool_calls", "tool_call_id", "function_call", "content")
	switch {
	case record.has("messages"):
		record.mistyped("messages", "an array", record.get("messages"))
	case native != "" && chat != "":
		record.failf("%q belongs to %s, but %q to %s", native, nativeFormat, chat, chatFormat)
	case native != "" && c.format == chatFormat:
		record.failf("%q belongs to %s, but this follows %s", native, nativeFormat, chatFormat)
	case chat != "" && c.format == nativeFormat:
		record.failf("%q belongs to %s, but this follows %s", chat, chatFormat, nativeFormat)
	case c.format != "":
	case native != "" || chat == "" && c.isFile:
		c.format = nativeFormat
	default:
		c.format = chatFormat
	}
	return c.format
}

func (c *conversation) chat(session string) *chat {
	if c.chats == nil {
		c.chats = map[string]*chat{}
	}
	if c.chats[session] == nil {
		c.chats[session] = new(chat)
	}
	return c.chats[session]
}

func (r *reader) faultIn(record *record) error {
	if *record.fault == nil {
		return nil
	}
	return r.errorAt(record.line, *record.fault)
}
