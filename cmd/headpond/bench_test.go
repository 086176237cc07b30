package main

import (
	"slices"
	"syscall"
	"testing"

	"github.com/headpond/headpond/internal/e2e/testshop"
	"github.com/headpond/headpond/internal/testenv"
)

const orderSample = `{"id":1,"order_no":"A-2026-000001","total":"19.90","@id":"order-1"}
{"ID":2,"note":"gift"}`

// newBenchShop has a real row and a real entry waiting, and returns a check that all is as it was.
func newBenchShop(t *testing.T) (*shop, func()) {
	t.Helper()
	s := newShop(t, testshop.Orders)
	s.Push("orders", `{"id":1,"@id":"real"}`, "bad")
	s.ok("drain")
	s.Push("orders", `{"id":2}`)
	snapshot := func() []string {
		return slices.Concat(slices.Sorted(slices.Values(s.Redis.Keys(t.Context(), "*").Val())),
			s.Redis.LRange(t.Context(), testshop.Key("orders"), 0, -1).Val(), s.Rows("SHOW TABLES"), s.Rows("SELECT * FROM orders"),
			s.Rows("SELECT name FROM headpond_queues"), s.Rows("SELECT COUNT(*) FROM headpond_receipts"), s.Rows("SELECT id FROM headpond_dead"))
	}
	before := snapshot()
	return s, func() {
		t.Helper()
		if after := snapshot(); !slices.Equal(before, after) {
			t.Errorf("before: %q\nafter:  %q", before, after)
		}
	}
}

func TestBenchLeavesNoTrace(t *testing.T) {
	t.Parallel()
	s, untouched := newBenchShop(t)
	s.Must(s.Redis.ConfigSet(t.Context(), "maxmemory", "64mb").Err())
	s.ok("bench", "--table", "orders", "--sample", s.file("sample", orderSample), "--rows", "1000", "--rate", "50", "--try-batch-sizes", "100,500", "--try-writers", "2").
		has("batch size    100, writers  2", "Sustainable rate:", "--writers 2", "bytes per entry", "minutes at 50 entries/s", "left of maxmemory")
	untouched()
}

func TestBenchCleansUpAfterAnInterrupt(t *testing.T) {
	t.Parallel()
	s, untouched := newBenchShop(t)
	p := s.start("bench", "--table", "orders", "--sample", s.file("sample", orderSample), "--rows", "20000", "--try-batch-sizes", "10")
	testenv.Eventually(t, "a trial is under way", func() bool {
		return p.Exited() || s.Count("headpond_receipts r JOIN headpond_queues q ON q.id = r.queue_id WHERE q.name <> 'orders'") > 0
	})
	p.Signal(syscall.SIGINT)
	if code := p.Wait(); code != exitInterrupted {
		t.Errorf("exit code %d", code)
	}
	untouched()
}

func TestBenchRefusesWhatItCannotRehearse(t *testing.T) {
	t.Parallel()
	s, untouched := newBenchShop(t)
	s.MustExec("ALTER TABLE orders ADD CHECK (status <> 'void')")
	s.Must(s.Redis.ConfigSet(t.Context(), "maxmemory", "8mb").Err())
	for sample, want := range map[string]string{
		"":                                 "no entries",
		"{\"id\":1}\n{\"id\":2,\"nte\":1}": `line 2 of the sample: orders: no column "nte"`,
		`{"@op":"delete","id":1}`:          "cannot delete",
		`{"@table":"orders","id":1}`:       `cannot use "@table"`,
		`{"id":1,"status":"void"}`:         "50 of 50 rows made from the sample were refused",
	} {
		s.piping(sample).exits(exitFailure, "bench", "--table", "orders", "--sample", "-", "--rows", "50").oneLine(want)
	}
	s.piping(orderSample).exits(exitFailure, "bench", "--table", "orders", "--sample", "-").oneLine("try --rows")
	untouched()
}
