//go:build unix

package functions

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// Each is repeated to fill a text. Between them they are the worst inputs known for each function.
var fillers = []string{
	"a", "lorem ipsum dolor ", "a@b.example, ", "a/../", "a.", "://", "(", "\"", "é\u0301\u200b", "4111 ", "DE89 ", "a=1&",
	"a | ", "a; ", "$(a) ", "{a,b}", "sudo ", "eval ", "-x ", "[",
}

// BenchmarkLinear reports for each function, over all the fillers, the worst cost of a byte at 1 MB and
// the worst growth in that cost from 64 KB. Linear time shows as a growth near 1, and quadratic as 16.
func BenchmarkLinear(b *testing.B) {
	for _, function := range All() {
		b.Run(function.Name+"/"+strconv.Itoa(len(function.Params)), func(b *testing.B) {
			var worst, growth float64
			for b.Loop() {
				for _, filler := range fillers {
					small, large := costOfAByte(function, filler, 1<<16), costOfAByte(function, filler, 1<<20)
					const noise = 5 // Nanoseconds a byte, below which caches decide the ratio.
					worst, growth = max(worst, large), max(growth, large/max(small, noise))
				}
			}
			b.ReportMetric(worst, "worst-ns/byte")
			b.ReportMetric(growth, "worst-growth")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// processorTime leaves out waiting for a core, which would count against long runs only.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func costOfAByte(function schema.Function, filler string, size int) float64 {
	best := time.Hour
	for attempt := range 2 {
		text := strings.Repeat(filler, size/len(filler)-attempt) // No two alike, so that nothing is cached.
		text = map[string]string{"url_host": "https://", "url_path": "https://a/", "url_query": "https://a/?"}[function.Name] + text
		input := value.String(text)
		if !function.Params[0].Has(value.KindString) {
			input = stringArray(strings.SplitAfter(text, filler))
		}
		start := processorTime()
		callWithText(function, input, value.String("a"))
		best = min(best, processorTime()-start)
	}
	return float64(best) / float64(size)
}
