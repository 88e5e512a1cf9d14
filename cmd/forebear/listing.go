package main

import (
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// listFlags are those of a command that prints a list of messages.
type listFlags struct {
	JSON bool `help:"Print one JSON object a line."`
	targetFlags
}

// printList prints messages as a table, whose heading has a tab between columns, or as JSON Lines.
func printList[Message proto.Message](console *console, asJSON bool, messages iter.Seq2[Message, error], heading string,
	cells func(Message) []string,
) error {
	table := tabwriter.NewWriter(console.out, 0, 0, 2, ' ', 0)
	if !asJSON {
		fmt.Fprintln(table, heading)
	}
	for message, err := range messages {
		if err == nil && asJSON {
			err = printMessage(console, message)
		} else if err == nil {
			_, err = fmt.Fprintln(table, strings.Join(wire.Each(cells(message), term.Line), "\t"))
		}
		if err != nil {
			return err
		}
	}
	return table.Flush()
}

// printMessage prints a message as one line of JSON, as the server would send it.
func printMessage(console *console, message proto.Message) error {
	encoded, err := protojson.Marshal(message)
	text := jsontext.Value(encoded)
	if err == nil {
		err = text.Compact() // The encoder varies its spacing on purpose.
	}
	if err == nil {
		_, err = fmt.Fprintln(console.out, term.JSON(string(text)))
	}
	return err
}

func localTime(timestamp *timestamppb.Timestamp) string {
	if timestamp == nil {
		return "-"
	}
	return timestamp.AsTime().Local().Format(time.DateTime)
}
