package graph

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/wire"
)

// A Body is a node as it is stored. The Inputs and Shared of its Event are not set.
type Body struct {
	Event
	Caller int // The position of the message that made the call it answers, or -1.

	received  time.Time // By this store's clock. The Time may come from a trace.
	inputs    List
	defaulted bool // Its inputs were left out.
	closesRun bool // It is a tool event that depends on the whole run before it, and so starts a new one.
}

// The stored number of each role is its index.
var roles = []string{RoleSystem, RoleUser, RoleAssistant, RoleTool, RoleExternal}

// encode puts the skeleton first, so that Load reads no further. This is format version 1.
func (b *Body) encode(dst []byte) []byte {
	dst = wire.AppendTime(wire.AppendTime(dst, b.received), b.Time)
	dst = wire.AppendString(dst, b.ID)
	dst = wire.AppendInt(dst, slices.Index(roles, b.Role))
	dst = wire.AppendFlags(dst, b.Error, b.defaulted, b.closesRun)
	dst = wire.AppendInt(dst, b.Caller+1)
	dst = wire.AppendInt(wire.AppendInt(dst, int(b.inputs.base)), int(b.inputs.shared))
	dst = wire.AppendInt(dst, len(b.inputs.own))
	for _, input := range b.inputs.own {
		dst = wire.AppendInt(dst, int(input))
	}
	dst = wire.AppendInt(dst, len(b.Calls))
	for _, call := range b.Calls {
		dst = wire.AppendString(dst, call.ID)
	}

	for _, call := range b.Calls {
		dst = wire.AppendString(wire.AppendString(dst, call.Tool), call.Args)
	}
	for _, field := range b.texts() {
		dst = wire.AppendString(dst, *field)
	}
	return dst
}

func (b *Body) texts() [8]*string {
	return [...]*string{&b.Agent, &b.Writer, &b.Origin, &b.Call, &b.Tool, &b.Args, &b.Metadata, &b.Text}
}

// decodeSkeleton reuses the storage of b's lists.
func (b *Body) decodeSkeleton(r *wire.Reader) {
	b.received, b.Time, b.ID = r.Time(), r.Time(), r.Text()
	if role := r.Int(); role < len(roles) {
		b.Role = roles[role]
	} else {
		r.Fail()
	}
	r.Flags(&b.Error, &b.defaulted, &b.closesRun)
	b.Caller = r.Int() - 1
	b.inputs = List{base: readPosition(r), shared: readPosition(r), own: b.inputs.own[:0]}
	for range r.Count() {
		b.inputs.own = append(b.inputs.own, readPosition(r))
	}
	b.Calls = b.Calls[:0]
	for range r.Count() {
		b.Calls = append(b.Calls, Call{ID: r.Text()})
	}
}

func readPosition(r *wire.Reader) int32 { return int32(min(r.Int(), math.MaxInt32)) }

func decodeBody(record []byte) (*Body, error) {
	b, r := new(Body), wire.NewReader(record)
	b.decodeSkeleton(r)
	for i := range b.Calls {
		b.Calls[i].Tool, b.Calls[i].Args = r.Text(), r.Text()
	}
	for _, field := range b.texts() {
		*field = r.Text()
	}
	return b, r.Err()
}

// bodies reads nodes from disk, and spares that read for those that are still in hand.
type bodies struct {
	db      *kv.DB
	prefix  []byte
	written *kv.Group // Holds the newest nodes.

	fresh     []*Body // Appended since the last Release.
	freshFrom int

	held   *Body // The last one read.
	heldAt int

	caller   *Body // The newest that makes calls, without its text. Its results usually come next.
	callerAt int

	cursor   *kv.Cursor
	cursorAt int
}

// A body larger than this is not kept past Release.
const smallBody = 2 << 10

// Body reads the node at a position. The caller must not change it. Reading in rising order is fastest.
func (g *Graph) Body(position int) (*Body, error) {
	b := &g.bodies
	if i := position - b.freshFrom; 0 <= i && i < len(b.fresh) {
		return b.fresh[i], nil
	}
	if b.held == nil || b.heldAt != position {
		body, err := b.read(position)
		if err != nil {
			return nil, fmt.Errorf("node %d: %w", position, err)
		}
		b.held, b.heldAt = body, position
	}
	return b.held, nil
}

func (b *bodies) read(at int) (*Body, error) {
	if b.cursor == nil {
		err := b.written.Wait()
		if err == nil {
			b.cursor, err = b.db.NewCursor(b.prefix)
		}
		if err != nil {
			return nil, err
		}
		b.cursorAt = math.MaxInt
	}
	const cheaperThanSeeking = 8
	found := true
	if steps := at - b.cursorAt; 0 <= steps && steps <= cheaperThanSeeking {
		for ; found && steps > 0; steps-- {
			found = b.cursor.Next()
		}
	} else {
		found = b.cursor.Seek(appendPosition(make([]byte, 0, 4), at))
	}
	b.cursorAt = at
	if !found || position(b.cursor.Key()) != at {
		if err := b.closeCursor(); err != nil {
			return nil, err
		}
		return nil, wire.ErrCorrupt
	}
	return decodeBody(b.cursor.Value())
}

func (b *bodies) closeCursor() error {
	cursor := b.cursor
	if cursor == nil {
		return nil
	}
	b.cursor = nil
	return cursor.Close()
}

// Release lets go of the text in hand and of the disk. Call it after each piece of work on g.
func (g *Graph) Release() {
	b := &g.bodies
	_ = b.closeCursor() // Any error was returned by the read that met it.
	b.fresh = nil
	if b.held != nil && b.held.size() > smallBody {
		b.held = nil
	}
	if b.caller != nil && b.caller.size() > smallBody {
		b.caller = nil
	}
}

func (b *bodies) size() int {
	const perBody = 320
	size := 0
	for _, body := range [...]*Body{b.held, b.caller} {
		if body != nil {
			size += perBody + body.size()
		}
	}
	return size
}

// Node reads the node at a position, with its inputs by id.
func (g *Graph) Node(position int) (Node, error) {
	body, err := g.Body(position)
	if err != nil {
		return Node{}, err
	}
	list := g.Inputs(position)
	node := Node{Event: body.Event, Position: position, InputCount: list.Len()}
	node.Calls = slices.Clone(node.Calls)
	node.Shared, node.Inputs = g.Name([]string{}, list)
	return node, nil
}
