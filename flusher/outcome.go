package flusher

import (
	"context"
	"errors"

	"github.com/headpond/headpond/internal/queue"
	"github.com/headpond/headpond/internal/store"
)

// ErrNoOutcome means that no entry with an id is settled: it may still be waiting, never
// have been pushed, or be older than the retention.
var ErrNoOutcome = errors.New("no outcome is recorded for this id")

// Outcome is how an entry was settled.
type Outcome struct {
	// Status is "applied", "skipped" or "dead".
	Status string `json:"outcome"`
	// Reason says why an entry is dead.
	Reason string `json:"reason,omitempty"`
}

// Outcome returns the outcome of the entry with an "@id", or ErrNoOutcome. The queue is a
// table, a task queue or the key of an existing list.
func (i *Inspector) Outcome(ctx context.Context, queueName, id string) (Outcome, error) {
	if i.store == nil {
		return Outcome{}, errNoMySQL
	}
	found, _, err := i.store.FindQueue(ctx, i.prefix, queueName)
	if found == 0 && err == nil {
		found, _, err = i.store.FindQueue(ctx, i.prefix, queue.ListName(queueName))
	}
	if err != nil {
		return Outcome{}, err
	}
	r, err := i.store.Receipt(ctx, found, store.EntrySource(id))
	if err == nil && r.Source == "" {
		err = ErrNoOutcome
	}
	return Outcome{Status: string(r.Status), Reason: r.Detail}, err
}
