package term

import "testing"

func TestTableAlignsAndFits(t *testing.T) {
	table := Table{Header: []string{"id", "text", "n"}, Rows: [][]string{{"日本", "a long line\nof text", "1"}, {"\x1b", "x"}}}
	const want = "id    text          n\n日本  a long line…  1\n\\x1b  x\n"
	if got := table.Render(21, false); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
