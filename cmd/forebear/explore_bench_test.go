//go:build unix

package main

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/forebear-dev/forebear/bench"
	"github.com/forebear-dev/forebear/monitor"
)

// These benchmarks time whole processes, from start to exit.

const workloadPolicy = "../../bench/workload.dl"

type jsonObject = map[string]any

func nativeLine(event monitor.Event) jsonObject {
	line := jsonObject{"id": event.ID, "role": event.Role, "agent": event.Agent, "text": event.Text, "inputs": event.Inputs, "call": event.Call}
	for _, call := range event.Calls {
		line["calls"] = []jsonObject{{"id": call.ID, "tool": call.Tool, "args": jsontext.Value(call.Args)}}
	}
	return line
}

func openAIMessage(event monitor.Event) jsonObject {
	message := jsonObject{"role": event.Role, "content": event.Text, "tool_call_id": event.Call}
	for _, call := range event.Calls {
		message["tool_calls"] = []jsonObject{{"id": call.ID, "function": jsonObject{"name": call.Tool, "arguments": call.Args}}}
	}
	return message
}

// writeWorkload writes a trace. The Dense shape is written as an OpenAI chat, which implies its inputs.
func writeWorkload(b *testing.B, shape bench.Shape, messages int) (path string) {
	b.Helper()
	file, err := os.Create(b.TempDir() + "/trace.jsonl")
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	convert := nativeLine
	if shape == bench.Dense {
		convert = openAIMessage
	}
	out, workload := bufio.NewWriter(file), bench.New(shape, 1)
	encoder := jsontext.NewEncoder(out)
	for i := 0; i < messages && err == nil; i++ {
		err = json.MarshalEncode(encoder, convert(workload.Next()))
	}
	if err != nil || out.Flush() != nil {
		b.Fatal("cannot write the trace: ", err)
	}
	return file.Name()
}

func timeProcess(b *testing.B, stdin string, args ...string) {
	b.Helper()
	for b.Loop() {
		process := exec.CommandContext(b.Context(), "forebear", args...)
		process.Stdin, process.Stderr = strings.NewReader(stdin), new(strings.Builder)
		if err := process.Run(); err != nil {
			b.Fatalf("%v: %s", err, process.Stderr)
		}
		b.ReportMetric((process.ProcessState.UserTime() + process.ProcessState.SystemTime()).Seconds(), "cpu-s")
		if runtime.GOOS == "linux" { // Other systems use other units.
			b.ReportMetric(float64(process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
		}
	}
}

func BenchmarkReplayCommand(b *testing.B) {
	for _, shape := range bench.Shapes {
		for _, messages := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(shape, "/", messages), func(b *testing.B) {
				timeProcess(b, "", "replay", "--json", workloadPolicy, writeWorkload(b, shape, messages))
			})
		}
	}
}

// BenchmarkExplore opens a data folder with a session of 100,000 messages, and asks one thing.
func BenchmarkExplore(b *testing.B) {
	for _, shape := range bench.Shapes {
		b.Run(string(shape), func(b *testing.B) {
			data := b.TempDir()
			if err := exec.CommandContext(b.Context(), "forebear", "replay", "--data", data, workloadPolicy, writeWorkload(b, shape, 100_000)).Run(); err != nil {
				b.Fatal(err)
			}
			for _, c := range [][2]string{
				{"ancestors", ":ancestors m100000"},
				{"descendants", ":descendants m1"},
				{"path", ":path m1 m100000"},
				{"query", ":at m100000\nn = count : { ancestor(m), output(m, \"fetch_page\", _, _) }"},
				{"why", ":why"},
			} {
				b.Run(c[0], func(b *testing.B) { timeProcess(b, c[1], "repl", "--data", data) })
			}
			b.Run("graph", func(b *testing.B) { timeProcess(b, "", "graph", "--data", data, "--decision", "40000") })
		})
	}
}
