package monitor

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/wire"
	"github.com/forebear-dev/forebear/stdlib/functions"
)

// places are the distinct working and home directories that a session's checks have had, oldest first. A
// relative path in the history may belong to any of them. They are kept whatever the policy, since a later
// one may ask.
type places struct {
	each  []value.Value // An object with the context's values.
	since []int         // The Seq of the first check at each.
}

// A place past either limit is kept as one that settles no relative path. The first past maxPlaces is the last added.
const maxPlaces, maxPlaceBytes = 64, 16 << 10

func (l *live) loadPlaces() error {
	record, err := l.monitor.db.Get(l.header.serial.key(placesPart))
	if err != nil {
		return err
	}
	l.places = places{}
	r := wire.NewReader(record)
	for !r.Done() {
		l.places.since, l.places.each = append(l.places.since, r.Int()), append(l.places.each, readValue(r))
	}
	return r.Err()
}

// visit notes the place of a check. It reaches the disk ahead of any event that is recorded after it.
func (l *live) visit(context map[string]value.Value) error {
	p := &l.places
	isHere := func(place value.Value) bool {
		return !slices.ContainsFunc(functions.Place, func(name string) bool { return !value.Equal(place.Field(name), context[name]) })
	}
	if len(context) == 0 || len(p.each) > maxPlaces || isHere(value.Absent()) || slices.ContainsFunc(p.each, isHere) {
		return nil
	}
	here, nowhere := map[string]value.Value{}, map[string]value.Value{}
	for _, name := range functions.Place {
		if nowhere[name] = value.Null(); context[name].Kind() != value.KindAbsent {
			here[name] = context[name].Clone()
		}
	}
	place := value.ObjectOf(here)
	if len(p.each) == maxPlaces || place.Size() > maxPlaceBytes {
		place = value.ObjectOf(nowhere)
	}
	p.each, p.since = append(p.each, place), append(p.since, int(l.journal.next()))
	l.grew()
	var record []byte
	for i, place := range p.each {
		record = appendValue(wire.AppendInt(record, p.since[i]), place)
	}
	_, err := l.monitor.db.Queue(func(b kv.Batch) { b.Set(l.header.serial.key(placesPart), record) })
	return err
}

// until is the places that a stored decision knew.
func (p *places) until(seq uint64) []value.Value {
	n, _ := slices.BinarySearch(p.since, int(seq)+1)
	return p.each[:n]
}
