package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/forebear-dev/forebear/monitor"
)

// compileSouffle builds the policy into a program in dir, and is nil if souffle is not on PATH. Only its
// evaluation is timed: it is handed columns, where every other engine is handed JSON.
func compileSouffle(dir string) func(job) checker {
	souffle, err := exec.LookPath("souffle")
	if err != nil {
		return nil
	}
	check(os.CopyFS(dir, policies))
	headers := filepath.Join(filepath.Dir(must(filepath.EvalSymlinks(souffle))), "..", "include")
	for _, words := range [][]string{
		{souffle, "--no-preprocessor", "--generate", "workload.cpp", "policies/workload.souffle"},
		// Soufflé's headers do not compile as C++23.
		{"c++", "-std=c++17", "-O3", "-DNDEBUG", "-D__EMBEDDED_SOUFFLE__", "-I", headers, "-o", "driver", "workload.cpp", "policies/driver.cpp"},
	} {
		command := exec.Command(words[0], words[1:]...)
		command.Dir, command.Stderr = dir, os.Stderr
		check(command.Run())
	}
	return func(j job) checker {
		driver := exec.Command(filepath.Join(dir, "driver"))
		pipe, answers := must(driver.StdinPipe()), bufio.NewReader(must(driver.StdoutPipe()))
		check(driver.Start())
		lines := bufio.NewWriter(pipe)
		send := func(facts ...fact) {
			for _, f := range facts {
				fmt.Fprintf(lines, "%v"+strings.Repeat("\t%v", len(f)-1)+"\n", f...)
			}
			check(lines.Flush())
		}
		send(j.facts()...)
		var inside time.Duration
		return checker{
			close: func() { pipe.Close(); check(driver.Wait()) },
			clock: func() time.Duration { return inside },
			verdict: func(call monitor.Call) (verdict string) {
				send(fact{"at", number(j.tip())}, callFact(call), fact{"check"})
				var spent time.Duration
				must(fmt.Fscanln(answers, &verdict, &spent))
				inside += spent
				return verdict
			},
		}
	}
}
