package flusher

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/headpond/headpond/internal/queue"
	"github.com/headpond/headpond/internal/store"
)

// hold is a kind of reason for a queue to make no progress.
type hold uint8

const (
	failure hold = iota
	missingParent
	missingColumn
	holds
)

// health is why a queue is held. It logs each change, and no repeat.
type health struct {
	log    *slog.Logger
	mu     sync.Mutex
	causes [holds]string
}

// set records a cause, or with "" that it is over.
func (h *health) set(kind hold, cause string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.causes[kind] == cause {
		return
	}
	if h.causes[kind] = cause; cause != "" {
		h.log.Warn("queue held", "cause", cause)
	} else if h.causes == [holds]string{} {
		h.log.Info("queue no longer held")
	}
}

func (h *health) cause() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return cmp.Or(h.causes[:]...)
}

// Causes of a retry, for metrics. The rest are those of store.Cause.
const (
	causeRedis  = "redis"
	causeOwner  = "owner_changed"
	causeSchema = "schema_changed"
	causeRepeat = "repeat"
	causeAhead  = "out_of_turn"
	causeParent = "missing_parent"
	causeTask   = "task_failed"
)

func causeOf(err error) string {
	_, failed := errors.AsType[*store.Error](err)
	_, fault := errors.AsType[*store.FaultError](err)
	switch {
	case errors.Is(err, queue.ErrLeaseLost) || errors.Is(err, store.ErrNotOwner):
		return causeOwner
	case errors.Is(err, store.ErrRepeat):
		return causeRepeat
	case errors.Is(err, store.ErrSchemaChanged):
		return causeSchema
	case failed || fault:
		return string(store.CauseOf(err))
	}
	return causeRedis
}

// ages finds when the oldest entry arrived. Entries carry no time, so it notes at each
// look how many had arrived by then, and compares that with how many are settled.
type ages struct {
	marks []mark
	// oldest is in ms by Redis's clock, or 0 for an empty queue.
	oldest atomic.Int64
}

type mark struct{ arrived, at int64 }

const maxMarks = 1024

func (a *ages) see(s *queue.State) {
	arrived := s.Settled + s.Backlog()
	if a.marks == nil && s.Oldest > 0 && s.Backlog() > 0 {
		// Of what waited before this flusher looked, only the oldest has a known age.
		a.marks = []mark{{arrived, s.Oldest}}
	}
	for i := range a.marks {
		a.marks[i].arrived = min(a.marks[i].arrived, arrived) // entries can be cancelled, or trimmed
	}
	if n := len(a.marks); n == 0 || a.marks[n-1].arrived < arrived {
		a.marks = append(a.marks, mark{arrived, s.Now})
	}
	a.marks = slices.DeleteFunc(a.marks, func(m mark) bool { return m.arrived <= s.Settled })
	if len(a.marks) >= maxMarks {
		for i := range maxMarks / 2 {
			a.marks[i] = mark{a.marks[2*i+1].arrived, a.marks[2*i].at}
		}
		a.marks = a.marks[:maxMarks/2]
	}
	if len(a.marks) == 0 {
		a.oldest.Store(0)
	} else {
		a.oldest.Store(a.marks[0].at)
	}
}
