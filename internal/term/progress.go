package term

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// A Progress is a bar on the last line of a terminal. It appears only once the work has taken a while,
// and does nothing on any other stream.
type Progress struct {
	screen  io.Writer
	measure func() (done, total int64)
	stop    chan struct{}

	mu    sync.Mutex
	shown bool
}

// StartProgress polls measure, from another goroutine, for bytes done and in all. A total of 0 is unknown.
func StartProgress(screen io.Writer, measure func() (done, total int64)) *Progress {
	p := &Progress{screen: screen, measure: measure, stop: make(chan struct{})}
	if IsTerminal(screen) && !dumb() {
		go p.run()
	}
	return p
}

func (p *Progress) run() {
	const delay, period = 400 * time.Millisecond, 100 * time.Millisecond
	began := time.Now()
	for timer := time.NewTimer(delay); ; timer.Reset(period) {
		select {
		case <-p.stop:
			return
		case <-timer.C:
			p.draw(time.Since(began))
		}
	}
}

func (p *Progress) draw(elapsed time.Duration) {
	done, total := p.measure()
	line := fmt.Sprintf("%.1f MB read", float64(done)/1e6)
	if total > 0 && done > 0 {
		const width = 24
		share := min(float64(done)/float64(total), 1)
		left := time.Duration(float64(elapsed) * (1/share - 1)).Round(time.Second)
		bar := strings.Repeat("█", int(share*width)) + strings.Repeat("░", width-int(share*width))
		line = fmt.Sprintf("%s %3.0f%% of %.1f MB, %s left", bar, 100*share, float64(total)/1e6, left)
	}
	if columns := Width(p.screen); columns > 1 {
		line = Clip(line, columns-1) // A line that wraps cannot be erased.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.stop:
	default:
		fmt.Fprint(p.screen, "\r"+line+"\x1b[K")
		p.shown = true
	}
}

func (p *Progress) erase() {
	if p.shown {
		fmt.Fprint(p.screen, "\r\x1b[K")
		p.shown = false
	}
}

// Stop erases the bar for good. It may be called more than once.
func (p *Progress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.stop:
	default:
		close(p.stop)
		p.erase()
	}
}

// Above wraps a stream that shares the terminal, so that its lines, written whole, never mix with the bar.
func (p *Progress) Above(w io.Writer) io.Writer { return above{p, w} }

type above struct {
	*Progress
	w io.Writer
}

func (a above) Write(text []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.erase()
	return a.w.Write(text)
}
