package flusher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headpond/headpond/internal/queue"
)

// Condition is, in a word, whether a queue's entries are getting to MySQL.
type Condition string

// The conditions of a queue. If several are true, it has the first of them.
const (
	ConditionPaused  Condition = "paused"   // by Inspector.Pause
	ConditionHeld    Condition = "held"     // by an error: see QueueStatus.Held
	ConditionNoOwner Condition = "no owner" // no flusher has the lease of one of its shards
	ConditionFlowing Condition = "flowing"
	ConditionIdle    Condition = "idle" // nothing is due
)

const (
	// secondsWarningLasts is how long status recalls a delay that was given in seconds.
	secondsWarningLasts = time.Hour
	// A held queue has no owner between tries. After heldLasts with no try, its flusher is gone.
	heldLasts = 30 * time.Second
)

// QueueStatus is one queue, with all of its shards added up.
type QueueStatus struct {
	// Name is that of a table or task queue, or "list:" and the key of an existing list.
	Name string `json:"name"`
	// Table is empty for a task queue, and for one that no flusher has ever served.
	Table     string    `json:"table,omitempty"`
	Condition Condition `json:"condition"`
	// Owners are the flushers that hold the leases of its shards.
	Owners []string `json:"owners"`
	// Held is why the queue makes no progress. Between tries it has no owner.
	Held   string `json:"held,omitempty"`
	Paused bool   `json:"paused"`
	// Limit is the cap on rows a second, or 0.
	Limit      float64 `json:"limit"`
	MaxBacklog int64   `json:"max_backlog"`

	// Backlog is the entries that are due and not yet settled. InFlight and Priority are
	// parts of it. Delayed entries, which are not yet due, are not.
	Backlog  int64 `json:"backlog"`
	InFlight int64 `json:"in_flight"`
	Priority int64 `json:"priority"`
	Delayed  int64 `json:"delayed"`

	// OldestAge is how long the oldest entry of the backlog has waited. Entries carry no
	// time, so with no owner to watch them arrive it is unknown, or AgeAtLeast is set.
	OldestAge  *Seconds `json:"oldest_age_seconds"`
	AgeAtLeast bool     `json:"age_at_least,omitempty"`

	// Applied, Skipped and Dead count entries since Redis first held the queue. Replaying
	// or deleting dead letters does not lower Dead.
	Applied int64 `json:"applied"`
	Skipped int64 `json:"skipped"`
	Dead    int64 `json:"dead"`

	// RateIn and RateOut are entries a second that joined the backlog and were settled.
	RateIn  *float64 `json:"rate_in"`
	RateOut *float64 `json:"rate_out"`
	// UntilDrained is when the backlog ends at those rates, if it is shrinking.
	UntilDrained *Seconds `json:"seconds_until_drained"`

	// Shards is empty unless the queue has, or has had, several.
	Shards   []ShardStatus `json:"shards,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
}

// ShardStatus is one shard of a queue.
type ShardStatus struct {
	Name    string `json:"name"`
	Backlog int64  `json:"backlog"`
	Owner   string `json:"owner,omitempty"`
	Held    string `json:"held,omitempty"`
}

func (i *Inspector) queueStatus(ctx context.Context, name string, known *survey) (QueueStatus, error) {
	first, err := i.redis.Queue(name).State(ctx)
	if err != nil {
		return QueueStatus{}, err
	}
	q := QueueStatus{Name: name, Paused: first.Paused, Limit: first.Limit, Owners: []string{}}
	if spec := known.queues[name].spec.Value; spec != nil {
		q.Table, q.MaxBacklog = spec.Table, spec.MaxBacklog
	} else {
		q.warn("no flusher has ever served this queue%s", didYouMean(name, known.served))
	}

	shards := slices.Clone(known.queues[name].shards)
	for shard := range first.MostShards {
		shards = append(shards, shard)
	}
	slices.Sort(shards)
	ownerless := false
	for _, shard := range slices.Compact(shards) {
		keys, state := i.redis.Queue(queue.ShardName(name, shard)), first
		if shard > 0 {
			if state, err = keys.State(ctx); err != nil {
				return QueueStatus{}, err
			}
		}
		if state.Expires <= state.Now {
			state.Owner = ""
			ownerless = ownerless || shard < first.Shards || state.Backlog() > 0
			if state.Held != "" && state.Noted < state.Now-heldLasts.Milliseconds() {
				q.warn("its last owner left it held: %s", state.Held)
				state.Held = ""
			}
		}
		if shard >= first.MostShards {
			q.warn("%s is pushed to, but the queue has no shard %d", keys.List, shard)
		}
		q.add(keys, state)
	}
	if len(q.Shards) == 1 {
		q.Shards = nil
	}
	if first.Resharding() {
		q.warn("a change to %d shards is unfinished: its owner completes it once the backlog has drained", first.WantShards)
	}
	q.Condition = q.condition(ownerless)
	return q, nil
}

func (q *QueueStatus) add(keys *queue.Queue, s *queue.State) {
	q.Backlog += s.Backlog()
	q.InFlight += s.Flying
	q.Priority += s.Priority
	q.Delayed += s.Delayed - s.Due
	q.Applied += s.Applied
	q.Skipped += s.Skipped
	q.Dead += s.Dead
	q.Held = cmp.Or(q.Held, s.Held)
	q.Shards = append(q.Shards, ShardStatus{Name: keys.Name, Backlog: s.Backlog(), Owner: s.Owner, Held: s.Held})
	if s.Owner != "" && !slices.Contains(q.Owners, s.Owner) {
		q.Owners = append(q.Owners, s.Owner)
	}

	switch {
	case s.Backlog() == 0:
	case s.Oldest > 0:
		q.waited(Seconds(max(s.Now-s.Oldest, 0)) / 1000)
	case s.Owner != "": // it came since the owner last looked
		q.waited(0)
	default:
		q.AgeAtLeast = true
	}

	if s.WrongType != "" {
		q.warn("%s: it counts as empty and pushes to it fail, until it is deleted or renamed", s.WrongType)
	}
	if s.NextDue >= 1e9 && s.NextDue <= 1e10 || s.SecondsSeen > s.Now-secondsWarningLasts.Milliseconds() {
		q.warn("a score in %s looks like a time in seconds, and so is due at once: scores are milliseconds", keys.Delayed)
	}
	if s.Distant > 0 {
		q.warn("%d of the scores in %s lie after the year 2286: scores are milliseconds", s.Distant, keys.Delayed)
	}
	if q.MaxBacklog > 0 && s.Waiting >= q.MaxBacklog {
		q.warn("%s is at its max backlog of %d, and refuses the Go client and HTTP", keys.Name, q.MaxBacklog)
	}
}

func (q *QueueStatus) warn(format string, args ...any) {
	q.Warnings = append(q.Warnings, fmt.Sprintf(format, args...))
}

func (q *QueueStatus) waited(age Seconds) {
	if q.OldestAge == nil || age > *q.OldestAge {
		q.OldestAge = &age
	}
}

func (q *QueueStatus) condition(ownerless bool) Condition {
	switch {
	case q.Paused:
		return ConditionPaused
	case q.Held != "":
		return ConditionHeld
	case ownerless:
		return ConditionNoOwner
	case q.Backlog > 0:
		return ConditionFlowing
	default:
		return ConditionIdle
	}
}

func (q *QueueStatus) settled() int64 { return q.Applied + q.Skipped + q.Dead }

func (q *QueueStatus) compare(was *QueueStatus, elapsed float64) {
	settled, growth := q.settled()-was.settled(), q.Backlog-was.Backlog
	if settled < 0 { // Redis went back to an older state
		return
	}
	q.RateOut = new(float64(settled) / elapsed)
	q.RateIn = new(float64(max(settled+growth, 0)) / elapsed)
	if growth < 0 && settled > 0 && q.Backlog > 0 {
		q.UntilDrained = new(Seconds(float64(q.Backlog) * elapsed / float64(-growth)))
	}
	if q.Condition == ConditionIdle && settled > 0 {
		q.Condition = ConditionFlowing
	}
	if q.AgeAtLeast && settled == 0 && was.Backlog > 0 {
		q.waited(*cmp.Or(was.OldestAge, new(Seconds)) + Seconds(elapsed))
	}
}
