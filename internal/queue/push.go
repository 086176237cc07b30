package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

var (
	pushSource, _ = scripts.ReadFile("lua/push.lua") // script panics if it is missing
	pushScript    = script("push")
)

// Place is where on a queue an entry goes.
type Place string

// The places, as the push script names them.
const (
	Tail     Place = ""
	Priority Place = "priority" // Score is the priority
	At       Place = "at"       // Score is a Unix time in ms
	After    Place = "after"    // Score is ms from now, by Redis's clock
)

// Item is an entry on its way to a queue.
type Item struct {
	Text  string
	Place Place
	Score float64
	// ID is the entry's "@id", by which a delayed one is cancelled.
	ID string
}

// Push is entries that are queued together or not at all.
type Push struct {
	Items []Item
	// Generation is that of the layout which chose the shard.
	Generation int64
	// Limit is the largest backlog that the push may leave; 0 is none.
	Limit int64
	Durability
	// Claim is called when a connection is ready, just before the push is written to
	// it. If it returns false, nothing is written.
	Claim func() bool
}

// ErrGateClosed means that the number of shards is changing, or has changed.
var ErrGateClosed = errors.New("the number of shards is changing")

// FullError means that the queue, or Redis, has no room for a push.
type FullError struct {
	// Room is how many entries would fit.
	Room  int
	cause string
}

func (e *FullError) Error() string { return e.cause }

// PushError is any other failure of a push.
type PushError struct {
	// Unknown reports that Redis may hold the entries, or may yet get them.
	Unknown bool
	// Passing reports that another try may succeed.
	Passing bool
	Err     error
}

func (e *PushError) Error() string { return "redis: " + e.Err.Error() }
func (e *PushError) Unwrap() error { return e.Err }

// Push makes one attempt, and does not return before the client's own timeouts. Its
// error is ErrGateClosed, a *FullError or a *PushError.
func (q *Queue) Push(ctx context.Context, p *Push) error {
	first := &claim{push: p}
	args := q.pushArgs(p, first)
	cmd, unconfirmed := q.send(ctx, args, p.Durability)
	if cmd.Err() != nil && redis.HasErrorPrefix(cmd.Err(), "NOSCRIPT") {
		args[0], args[1] = "eval", pushSource
		cmd, unconfirmed = q.send(ctx, args, p.Durability)
	}
	switch n, err := cmd.Int(); {
	case redis.IsOOMError(err):
		return &FullError{cause: "Redis is at maxmemory"}
	case err != nil:
		return q.pushError(ctx, err, first.written)
	case n == -2:
		return ErrGateClosed
	case n >= 0:
		return &FullError{Room: n, cause: fmt.Sprintf("%s is at its max_backlog", q.Name)}
	}
	return unconfirmed
}

func (q *Queue) pushArgs(p *Push, first *claim) []any {
	listed := 0
	for i := range p.Items {
		if p.Items[i].Place == Tail {
			listed++
		}
	}
	// Pointers to strings go into an interface without an allocation.
	args := make([]any, 0, 11+4*len(p.Items)-3*listed)
	if p.Limit == 0 && listed == len(p.Items) {
		args = append(args, "evalsha", pushScript.Hash(), 2, q.state, q.List)
	} else {
		args = append(args, "evalsha", pushScript.Hash(), 5, q.state, q.List, q.Priority, q.Delayed, q.delayedIDs)
	}
	args = append(args, first, p.Limit, listed)
	for i := range p.Items {
		if item := &p.Items[i]; item.Place == Tail {
			args = append(args, &item.Text)
		}
	}
	for i := range p.Items {
		if item := &p.Items[i]; item.Place != Tail {
			args = append(args, string(item.Place), item.Score, &item.ID, &item.Text)
		}
	}
	return args
}

// claim is a push's first argument, its generation. The client marshals it only once it
// has a connection, which tells a push that was never sent from one that may have been.
type claim struct {
	push    *Push
	written bool
}

var errWithdrawn = errors.New("the push was withdrawn")

func (c *claim) MarshalBinary() ([]byte, error) {
	if !c.written && !c.push.Claim() {
		return nil, errWithdrawn
	}
	c.written = true
	return strconv.AppendInt(nil, c.push.Generation, 10), nil
}

// once is a command that the client does not resend. If it did, a refusal of the second
// copy would hide that the first may have arrived.
type once struct{ *redis.Cmd }

func (once) NoRetry() bool { return true }

// passingReplies start the errors with which Redis turns a command away for now.
var passingReplies = []string{
	"LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "NOREPLICAS", "BUSY", "MOVED", "ASK",
	"max number of clients",
}

func (q *Queue) pushError(ctx context.Context, err error, written bool) *PushError {
	if cluster, ok := q.rdb.(clustered); ok {
		cluster.ReloadState(ctx)
	}
	if _, answered := errors.AsType[redis.Error](err); answered {
		starts := func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) }
		return &PushError{Passing: slices.ContainsFunc(passingReplies, starts), Err: err}
	}
	return &PushError{Unknown: written, Passing: written || !errors.Is(err, redis.ErrClosed), Err: err}
}
