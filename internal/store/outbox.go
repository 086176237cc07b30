package store

import (
	"context"

	"github.com/headpond/headpond/internal/plan"
	"github.com/headpond/headpond/schema"
)

// The outbox holds tasks from the commit that decides on them until they are in Redis.

// One read of the outbox is bounded by both.
const (
	outboxRows  = 500
	outboxBytes = 2 << 20
)

// Outgoing is an entry for a task queue. It has an "@id", as it may be sent twice.
type Outgoing struct{ Queue, Entry string }

// AddOutgoing puts tasks in the outbox.
func (tx *Tx) AddOutgoing(ctx context.Context, prefix string, tasks []Outgoing) error {
	return tx.execAll(ctx, "write follow-up tasks", plan.Insert{
		Table: "headpond_outbox", Columns: []string{"prefix", "queue", "entry"}, Rows: len(tasks),
		Fill: func(i int, values []schema.Value) {
			values[0], values[1], values[2] = textArg(prefix), textArg(tasks[i].Queue), bytesArg(tasks[i].Entry)
		},
	}.Statements(tx.Packet))
}

// Relay empties the outbox, oldest first. A task is deleted once send has taken it.
func (s *Store) Relay(ctx context.Context, prefix string, send func([]Outgoing) error) error {
	for {
		var ids []int64
		room := outboxBytes
		err := s.query(ctx, "read follow-up tasks", statement("SELECT id, LENGTH(entry) FROM headpond_outbox WHERE prefix = ? ORDER BY id LIMIT ?",
			textArg(prefix), intArg(outboxRows)), func(columns [][]byte) {
			if room > 0 {
				ids, room = append(ids, integer(columns[0])), room-int(integer(columns[1]))
			}
		})
		if err != nil || len(ids) == 0 {
			return err
		}
		var tasks []Outgoing
		if err := s.query(ctx, "read follow-up tasks", withIDs("SELECT queue, entry FROM headpond_outbox WHERE id", ids, " ORDER BY id"),
			func(columns [][]byte) { tasks = append(tasks, Outgoing{string(columns[0]), string(columns[1])}) }); err != nil {
			return err
		}
		if err := send(tasks); err != nil {
			return err
		}
		if err := s.session(ctx, func(tx *Tx) error {
			// On a table this small the server scans, and would wait for writers' rows.
			return tx.exec(ctx, "delete follow-up tasks", withIDs("DELETE o FROM headpond_outbox o FORCE INDEX (PRIMARY) WHERE id", ids, ""))
		}); err != nil {
			return err
		}
	}
}
