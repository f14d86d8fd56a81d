package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// watchSignals ends the first context at the first signal, and the second at
// the next. A third signal ends the process.
func watchSignals() (stop, hurry context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not end a server
	stop, onFirst := context.WithCancel(context.Background())
	hurry, onSecond := context.WithCancel(context.Background())
	go func() {
		<-signals
		onFirst()
		<-signals
		onSecond()
		signal.Stop(signals)
	}()
	return stop, hurry
}

// temporaries hold prompts or half a result, so Ctrl-C must not leave them behind.
var temporaries pathList

type pathList struct {
	mu    sync.Mutex
	paths []string
}

func (l *pathList) add(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paths = append(l.paths, path)
}

// cleanUpOnSignal is for a command that does not stop by itself. The signal still ends
// the process, so that a shell's loop ends too.
func cleanUpOnSignal() {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	go func() {
		received := <-signals
		temporaries.mu.Lock() // for good, so that the command makes no more
		for _, path := range temporaries.paths {
			_ = os.RemoveAll(path) // it may be gone already
		}
		signal.Stop(signals)
		if self, err := os.FindProcess(os.Getpid()); err != nil || self.Signal(received) != nil {
			os.Exit(exitFailed)
		}
	}()
}
