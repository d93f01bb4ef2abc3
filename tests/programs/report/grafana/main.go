// Reads a JFR file with Grafana's parser, and prints the total of each trigger and thread.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"sort"

	"github.com/grafana/jfr-parser/parser"
	"github.com/grafana/jfr-parser/parser/types"
)

func main() {
	bytes, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	p, totals := parser.NewParser(bytes, parser.Options{}), map[string]uint64{}
	add := func(trigger string, thread types.ThreadRef, stack types.StackTraceRef, amount uint64) {
		for _, frame := range p.GetStacktrace(stack).Frames {
			if p.GetSymbolString(p.GetMethod(frame.Method).Name) == "" {
				log.Fatal("a frame has no name")
			}
		}
		totals[trigger+" "+p.Threads.Thread[p.Threads.IDMap[thread]].JavaName] += amount
	}
	for {
		kind, err := p.ParseEvent()
		if err == io.EOF {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		switch kind {
		case p.TypeMap.T_EXECUTION_SAMPLE:
			add("cpu", p.ExecutionSample.SampledThread, p.ExecutionSample.StackTrace, 1)
		case p.TypeMap.T_WALL_CLOCK_SAMPLE:
			event := p.WallClockSample
			add("wall", event.SampledThread, event.StackTrace, uint64(event.Samples))
		case p.TypeMap.T_ALLOC_SAMPLE:
			event := p.ObjectAllocationSample
			add("alloc", event.EventThread, event.StackTrace, event.Weight)
		case p.TypeMap.T_LIVE_OBJECT:
			add("live", p.LiveObject.EventThread, p.LiveObject.StackTrace, p.LiveObject.AllocationSize)
		case p.TypeMap.T_MONITOR_ENTER:
			event := p.JavaMonitorEnter
			add("lock", event.EventThread, event.StackTrace, event.Duration)
		case p.TypeMap.T_THREAD_PARK:
			add("lock", p.ThreadPark.EventThread, p.ThreadPark.StackTrace, p.ThreadPark.Duration)
		}
	}
	var keys []string
	for key := range totals {
		keys = append(keys, key)
	}
	sort.Strings(keys)
	for _, key := range keys {
		fmt.Println(key, totals[key])
	}
}
