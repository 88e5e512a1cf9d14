package service

import (
	"cmp"
	"iter"

	"google.golang.org/protobuf/proto"
)

// The limits on one page of a list.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
	// pageBytes keeps a page under the 4 MiB that a stock gRPC client accepts, unless one item is larger.
	pageBytes = 3 << 20
)

func pageSize(requested uint32) int { return int(min(cmp.Or(requested, DefaultPageSize), MaxPageSize)) }

// page takes one page of items, and gives the token of its last one if more follow.
func page[Item any, Message proto.Message](items iter.Seq2[Item, error], size uint32, encode func(Item) Message,
	token func(Message) string,
) ([]Message, string, error) {
	var messages []Message
	bytes := 0
	for item, err := range items {
		if err != nil {
			return nil, "", err
		}
		message := encode(item)
		if bytes += proto.Size(message); len(messages) == pageSize(size) || len(messages) > 0 && bytes > pageBytes {
			return messages, token(messages[len(messages)-1]), nil
		}
		messages = append(messages, message)
	}
	return messages, "", nil
}

// only yields the items that keep accepts, and every error.
func only[Item any](items iter.Seq2[Item, error], keep func(Item) bool) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for item, err := range items {
			if (err != nil || keep(item)) && !yield(item, err) {
				return
			}
		}
	}
}
