package client_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
)

// Connect ends a stream with io.EOF, which is also how a socket ends. One must not pass for the other.
func TestAServerThatHangsUpGivesNoBackupAndNoAllow(t *testing.T) {
	const (
		head  = "HTTP/1.1 200 OK\r\nContent-Type: %s\r\n"
		piece = "\x00\x00\x00\x00\x03\x0a\x01x"
	)
	for name, reply := range map[string]string{
		"before the headers":    "%.0s",
		"after the headers":     head + "\r\n",
		"after a piece":         head + "\r\n" + piece,
		"after a length":        head + "\r\n" + piece[:5],
		"within a piece":        head + "\r\n" + piece[:6],
		"between chunks":        head + "Transfer-Encoding: chunked\r\n\r\n8\r\n" + piece + "\r\n",
		"with an empty refusal": "HTTP/1.1 503 Unavailable\r\nContent-Type: application/json\r\n\r\n%.0s",
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				connection, _, err := http.NewResponseController(w).Hijack()
				if err != nil {
					t.Error(err)
					return
				}
				defer connection.Close()
				fmt.Fprintf(connection, reply, r.Header.Get("Content-Type"))
			}))
			defer server.Close()
			c, err := client.New(server.URL, client.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if c.WriteBackup(t.Context(), io.Discard) == nil {
				t.Error("the backup passed for a whole one")
			}
			if decision, _ := c.Attach("s").Check(t.Context(), monitor.Request{Tool: "pay"}); decision.Allowed() {
				t.Error("the call was allowed")
			}
		})
	}
}
