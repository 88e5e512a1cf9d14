// Peers times Forebear and other engines on the same calls in one run, fails if their verdicts differ, and
// prints a table.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/forebear-dev/forebear/bench"
	"github.com/forebear-dev/forebear/monitor"
)

// A contender loads a job's history into an engine.
type contender struct {
	name string
	load func(job) checker
}

// A checker decides calls, from JSON arguments.
type checker struct {
	verdict func(monitor.Call) string
	close   func()
	clock   func() time.Duration // If not nil, the engine's own count of time spent.
}

var (
	chart  = flag.String("chart", "", "write a chart to this SVG or PNG file")
	length = flag.Duration("time", time.Second, "how long to time each engine on each job")
	most   = flag.Int("messages", 100_000, "the longest history")
	guard  = flag.String("sasy-guard", "", "the absolute path of an installed sasy_guard package, to time its engine too")
	binary = flag.String("forebear", "", "the absolute path of the forebear command, which -sasy-guard needs")
)

func main() {
	flag.Parse()
	dir := must(os.MkdirTemp("", "forebear-peers-"))
	defer os.RemoveAll(dir)
	contenders := []contender{{"Forebear", forebear(bench.Policy)}, {"OPA", opa}, {"Mangle", mangle}}
	if souffle := compileSouffle(dir); souffle != nil {
		contenders = append(contenders, contender{"Soufflé", souffle})
	} else {
		log.Print("souffle is not on PATH, so it is left out")
	}

	sizes := slices.DeleteFunc([]int{30, 100, 1_000, 10_000, 100_000}, func(n int) bool { return n > *most })
	var rows [][]time.Duration
	printHeader("Messages", contenders)
	for _, messages := range sizes {
		rows = append(rows, race(newJob(messages), contenders))
		printRow(fmt.Sprint(messages), rows[len(rows)-1])
	}
	stateless := []contender{{"Forebear", forebear(statelessDatalog)}, {"cedar-go", cedarGo}}
	printHeader("Rule", stateless)
	printRow("stateless", race(payments(), stateless))
	if *guard != "" {
		servers, stop := startServers(dir, *guard, *binary)
		defer stop()
		printHeader("Messages, over TLS", servers)
		for _, messages := range []int{30, 3_000} {
			printRow(fmt.Sprint(messages), race(coding(messages), servers))
		}
	}
	if *chart != "" {
		check(draw(*chart, contenders, sizes, rows))
	}
}

// race gives each contender's time for one check. The first one's verdicts are the standard.
func race(j job, contenders []contender) (times []time.Duration) {
	standard := make([]string, len(j.calls))
	for place, c := range contenders {
		engine := c.load(j)
		if place == 0 {
			for i, call := range j.calls {
				standard[i] = engine.verdict(call)
			}
		}
		times = append(times, measure(engine, j, func(i int, verdict string) {
			if verdict != standard[i] {
				log.Panicf("after %d messages, %s says %s to %v, and %s says %s", len(j.events), c.name, verdict, j.calls[i], contenders[0].name, standard[i])
			}
		}))
		if engine.close != nil {
			engine.close()
		}
	}
	return times
}

// measure is the median of several means, so it counts garbage collection and not a passing disturbance.
func measure(engine checker, j job, agree func(call int, verdict string)) time.Duration {
	const spells = 5
	clock := engine.clock
	if begun := time.Now(); clock == nil {
		clock = func() time.Duration { return time.Since(begun) }
	}
	runtime.GC()
	var means []time.Duration
	next := 0
	for range spells {
		checks, before := 0, clock()
		for end := time.Now().Add(*length / spells); checks == 0 || time.Now().Before(end); checks += callsPerRound {
			for range callsPerRound {
				agree(next, engine.verdict(j.calls[next]))
				next = (next + 1) % len(j.calls)
			}
		}
		means = append(means, (clock()-before)/time.Duration(checks))
	}
	slices.Sort(means)
	return means[spells/2]
}

func printHeader(first string, contenders []contender) {
	names, rule := "\n| "+first+" |", "|---|"
	for _, c := range contenders {
		names, rule = names+" "+c.name+" |", rule+"---|"
	}
	fmt.Printf("%s\n%s\n", names, rule)
}

func printRow(first string, times []time.Duration) {
	fmt.Printf("| %s | %.2f µs |", first, microseconds(times[0]))
	for _, t := range times[1:] {
		fmt.Printf(" %.2f µs (%.1fx) |", microseconds(t), float64(t)/float64(times[0]))
	}
	fmt.Println()
}

func microseconds(t time.Duration) float64 { return float64(t) / float64(time.Microsecond) }
