package client

import (
	"context"
	"errors"
	"io"
	"iter"

	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// All yields every item of a paged list, given a function that fetches the page for a token.
func All[Item any](fetch func(token string) (items []Item, next string, err error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for token, more := "", true; more; more = token != "" {
			items, next, err := fetch(token)
			if err != nil {
				yield(*new(Item), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			token = next
		}
	}
}

// Sessions yields every session that the caller can reach.
func (c *Client) Sessions(ctx context.Context) iter.Seq2[*pb.Session, error] {
	return All(func(token string) ([]*pb.Session, string, error) {
		page, err := c.ListSessions(ctx, &pb.ListSessionsRequest{PageToken: token})
		return page.GetSessions(), page.GetNextPageToken(), err
	})
}

// WriteBackup copies the server's store to w. After an error, what was written is not a backup.
func (c *Client) WriteBackup(ctx context.Context, w io.Writer) error {
	stream, err := c.Backup(ctx, &pb.BackupRequest{})
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		piece, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := w.Write(piece.Data); err != nil {
			return err
		}
	}
}
