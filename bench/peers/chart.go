package main

import (
	"fmt"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

// draw plots each contender's time against the length of the history.
func draw(path string, contenders []contender, sizes []int, rows [][]time.Duration) error {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = "Messages in the history", "Time for one check"
	p.X.Scale, p.Y.Scale = plot.LogScale{}, plot.LogScale{}
	p.Legend.Top, p.Legend.Left = true, true
	var messages, times plot.ConstantTicks
	for _, size := range sizes {
		messages = append(messages, plot.Tick{Value: float64(size), Label: fmt.Sprint(size)})
	}
	for t := 100 * time.Nanosecond; t <= 10*time.Second; t *= 10 {
		times = append(times, plot.Tick{Value: float64(t), Label: t.String()})
	}
	p.X.Tick.Marker, p.Y.Tick.Marker = messages, times
	p.Add(plotter.NewGrid())
	var lines []any
	for i, c := range contenders {
		var points plotter.XYs
		for row, size := range sizes {
			points = append(points, plotter.XY{X: float64(size), Y: float64(rows[row][i])})
		}
		lines = append(lines, c.name, points)
	}
	if err := plotutil.AddLinePoints(p, lines...); err != nil {
		return err
	}
	p.Y.Min /= 2
	return p.Save(18*vg.Centimeter, 11*vg.Centimeter, path)
}
