package term

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

// A Table is rows of users' text, under a header.
type Table struct {
	Header []string
	Rows   [][]string
	// Paint, if not nil, colours a cell that is already safe and padded.
	Paint func(row, column int, cell string) string
}

const (
	tableGap      = "  "
	narrowestCell = 8
	widestCell    = 2000
)

// Render aligns the columns, and cuts the widest of them short until a row fits the width, unless that is 0.
func (t Table) Render(width int, colors Colors) string {
	lines := make([][]string, 0, len(t.Rows)+1)
	widths := make([]int, len(t.Header))
	for _, row := range append([][]string{t.Header}, t.Rows...) {
		cells := make([]string, len(widths))
		for i := range min(len(row), len(cells)) {
			cells[i] = Clip(row[i], widestCell)
			widths[i] = max(widths[i], runewidth.StringWidth(cells[i]))
		}
		lines = append(lines, cells)
	}
	narrow(widths, width)
	var out strings.Builder
	for row, cells := range lines {
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		for i, cell := range cells {
			if cells[i] = runewidth.Truncate(cell, widths[i], "…"); i < len(cells)-1 {
				cells[i] = runewidth.FillRight(cells[i], widths[i])
			}
			if row == 0 {
				cells[i] = colors.Bold(cells[i])
			} else if t.Paint != nil {
				cells[i] = t.Paint(row-1, i, cells[i])
			}
		}
		out.WriteString(strings.Join(cells, tableGap) + "\n")
	}
	return out.String()
}

func narrow(widths []int, limit int) {
	total := len(tableGap) * (len(widths) - 1)
	for _, width := range widths {
		total += width
	}
	for ; limit > 0 && total > limit; total-- {
		widest := slices.Index(widths, slices.Max(widths))
		if widths[widest] <= narrowestCell {
			return
		}
		widths[widest]--
	}
}
