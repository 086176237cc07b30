package flusher_test

import (
	"slices"
	"testing"
	"time"

	"github.com/headpond/headpond/buffer"
	"github.com/headpond/headpond/flusher"
	"github.com/headpond/headpond/internal/e2e/testshop"
	"github.com/headpond/headpond/internal/testenv"
)

func TestRepeatedIDDoesNothing(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"in one batch": 5000, "in batches under way together": 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, testshop.Events)
			s.config.BatchSize = size
			for seq := 1; seq <= 200; seq += 10 {
				s.Push("events", slices.Concat(each(`{"@id":"#","seq":#}`, seq, seq+9), each(`{"@id":"#","seq":-#}`, seq, seq+9))...)
			}
			s.drain()
			s.Push("events", each(`{"@id":"#","seq":"another body, and a bad one"}`, 1, 200)...)
			s.drain()
			s.WantEachOnce(200)
			s.WantCounts("events", 200, 400, 0)
		})
	}
}

func TestIDsAreBytesAndPerQueue(t *testing.T) {
	t.Parallel()
	s := newShop(t, testshop.Events, testshop.Orders)
	s.Push("events", `{"@id":"a","seq":1}`)
	s.drain()
	s.Push("events", `{"@id":"A","seq":2}`, `{"@id":"a ","seq":3}`, `{"@id":"á","seq":4}`, `{"@id":"\u0061","seq":0}`)
	s.Push("orders", `{"@id":"a","id":1}`)
	s.drain()
	s.WantEachOnce(4)
	s.Want("SELECT id FROM orders", "1")
}

func TestOutcomeOfAnID(t *testing.T) {
	t.Parallel()
	s := newShop(t, testshop.Orders)
	missing := letter{Entry: `{"@id":"dead","@op":"update","id":2,"status":"paid"}`, Reason: "orders"}
	s.Push("orders", `{"@id":"applied","id":1}`, `{"@id":"skipped","@op":"delete","id":1,"@if":{"status":"paid"}}`, missing.Entry)
	s.drain()
	s.Push("orders", `{"@id":"dead","id":3}`, `{"@id":"skipped","id":4}`, `{"id":2}`)
	s.drain()
	s.Want("SELECT id FROM orders ORDER BY id", "1", "2")
	s.WantDead(missing)
	for _, id := range []string{"applied", "skipped", "dead"} {
		s.wantOutcome("orders", id, id)
	}
	s.wantOutcome("orders", "never pushed", "")

	s.replay(flusher.ReplayResult{Applied: 1})
	s.wantOutcome("orders", "dead", "applied")
	s.Want("SELECT status FROM orders WHERE id = 2", "paid")
}

func TestProducerWaitsForOutcomes(t *testing.T) {
	t.Parallel()
	s := newShop(t, testshop.Orders)
	s.start()
	buf, order := s.buffer(), buffer.Row{"id": 1, "status": "unpaid"}
	for _, step := range []struct {
		entry buffer.Entry
		want  buffer.Status
	}{
		{buffer.Insert("orders", order).ID("first"), buffer.Applied},
		{buffer.Insert("orders", order).ID("first"), buffer.Applied},
		{buffer.Insert("orders", order).ID("second"), buffer.Dead},
		{buffer.Insert("orders", buffer.Row{"id": 2}).ID("second"), buffer.Dead},
		{buffer.Update("orders", order).If("status", "paid"), buffer.Skipped},
		{buffer.Insert("orders", order), buffer.Dead},
	} {
		got, err := buf.Apply(s.within(), step.entry)
		if err != nil || got.Status != step.want || (got.Reason != "") != (step.want == buffer.Dead) {
			t.Errorf("Apply = %+v, %v; want %s", got, err, step.want)
		}
		s.Want("SELECT id FROM orders", "1")
	}
}

func TestReceiptsArePrunedAfterTheRetention(t *testing.T) {
	t.Parallel()
	s := newShop(t, testshop.Events)
	s.config.Retention = time.Second
	s.Push("events", each(`{"@id":"#","seq":#}`, 1, 12_000)...)
	s.start()
	s.WaitSettled("events")
	testenv.Eventually(t, "receipts to be pruned", func() bool { return s.Count("headpond_receipts") == 0 })
	s.wantOutcome("events", "1", "")
	s.Push("events", `{"@id":"1","seq":12001}`)
	s.WaitSettled("events")
	s.WantEachOnce(12_001)
}

func TestPauseLongerThanTheRetentionExpiresNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, testshop.Events, testshop.Orders)
	s.config.Retention = 2 * time.Second
	s.Push("events", `{"@id":"a","seq":1}`)
	s.drain()
	s.Must(s.inspector().Pause(t.Context(), "events"))
	s.Push("events", `{"@id":"a","seq":1}`, `{"seq":2}`)

	// A younger receipt of another queue shows when pruning has gone past the older one.
	s.start()
	s.Push("orders", `{"@id":"younger","id":1}`)
	s.WaitSettled("orders")
	testenv.Eventually(t, "pruning", func() bool { return s.Count("headpond_receipts WHERE source LIKE '%younger'") == 0 })

	s.Must(s.inspector().Resume(t.Context(), "events"))
	s.WaitSettled("events")
	s.WantEachOnce(2)
}
