package buffer_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headpond/headpond/buffer"
	"github.com/headpond/headpond/flusher"
	"github.com/headpond/headpond/internal/testenv"
)

// serve runs a flusher until the test ends.
func serve(t *testing.T, rdb redis.UniversalClient, db *testenv.DB, config flusher.Config) {
	t.Helper()
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	f, err := flusher.New(rdb, db.Config(), config)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	result := async(func() error { return f.Run(ctx) })
	t.Cleanup(func() {
		cancel()
		must(t, <-result)
	})
	testenv.Eventually(t, "the flusher to start", func() bool { return f.Ready() == nil || len(result) > 0 })
}

func wantRows(t *testing.T, db *testenv.DB, query string, want ...string) {
	t.Helper()
	if got := db.Rows(query); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func codeBlocks(t *testing.T, page, language string) []string {
	text, err := os.ReadFile("../docs/" + page)
	must(t, err)
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}

// openShop has the tables of docs/checkout.md, 10 of A-1 in stock, and a flusher.
func openShop(t *testing.T, rdb redis.UniversalClient) (*Shop, *testenv.DB) {
	ddl := strings.Split(strings.TrimSuffix(codeBlocks(t, "checkout.md", "sql")[0], ";\n"), ";")
	db := testenv.Database(t, append(ddl, `INSERT INTO stock VALUES ('A-1', 10)`, `CREATE TABLE mails (payload TEXT)`)...)
	mail := func(ctx context.Context, tx *sql.Tx, task flusher.Task) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO mails VALUES (?)`, task.Payload)
		return err
	}
	serve(t, rdb, db, flusher.Config{
		Tables: []string{"orders", "order_items", "stock"}, Handlers: map[string]flusher.Handler{"mail": {Handle: mail}},
	})
	inspector, err := flusher.NewInspector(nil, db.Config(), "")
	must(t, err)
	t.Cleanup(func() { must(t, inspector.Close()) })
	return &Shop{buf: open(t, rdb), rdb: rdb, db: db.DB, inspector: inspector, payWithin: time.Hour}, db
}

func TestCheckout(t *testing.T) {
	t.Parallel()
	shop, db := openShop(t, testenv.NewRedis(t).Client(t))
	ctx := within(t, time.Minute)
	checkout := func(id int64, qty int) {
		must(t, shop.Checkout(ctx, Order{ID: id, UserID: 42, Total: "19.90"}, []Item{{OrderID: id, Line: 1, SKU: "A-1", Qty: qty}}))
	}
	status := func(id int64) string {
		status, err := shop.Status(ctx, id)
		must(t, err)
		return status
	}
	pay := func(id int64, payment string, wantRefund bool) {
		t.Helper()
		if refund, err := shop.Paid(ctx, id, payment); err != nil || refund != wantRefund {
			t.Errorf("payment %s: got refund %v, %v", payment, refund, err)
		}
	}
	events, err := shop.buf.Subscribe(ctx, "user:42")
	must(t, err)

	checkout(1, 2)
	checkout(1, 2) // a double click
	pay(1, "a", false)
	pay(1, "a", false) // the provider calls again
	pay(1, "b", true)
	if event := <-events; event.ID != "order-1" || event.Status != buffer.Applied || shop.rdb.Exists(ctx, "headpond:{orders}:delayed").Val() != 0 {
		t.Errorf("got event %+v, or the cancellation is still waiting", event)
	}

	checkout(2, 9) // only 8 are left
	pay(2, "c", true)

	shop.payWithin = 50 * time.Millisecond
	checkout(3, 5)
	testenv.Eventually(t, "order 3 to expire", func() bool { return status(3) == "cancelled" })
	pay(3, "d", true)

	if got := []string{status(1), status(2), status(4)}; !slices.Equal(got, []string{"paid", "failed", "processing"}) {
		t.Errorf("got %q", got)
	}
	must(t, shop.buf.Flush(ctx))
	must(t, shop.buf.Flush(ctx, "mail"))
	wantRows(t, db, `SELECT stock FROM stock`, "8")
	wantRows(t, db, `SELECT payload FROM mails ORDER BY 1`, `{"order":1}`, `{"order":3}`)
}

func TestReserveCannotOversell(t *testing.T) {
	t.Parallel()
	server := testenv.NewRedis(t)
	shop, db := openShop(t, server.Client(t))
	ctx := within(t, time.Minute)
	must(t, shop.rdb.Set(ctx, "stock:{orders}:A-1", 10, 0).Err())
	must(t, reserve.Load(ctx, shop.rdb).Err())
	proxy := testenv.NewProxy(t, server.Addr)
	shop.rdb = dial(t, proxy.Addr)
	lost := proxy.DropReply(reserve.Hash()) // the client runs that script again

	sold := writers(50, func(id int) error {
		ok, err := shop.Reserve(ctx, Order{ID: int64(id), UserID: 1, Total: "1"}, Item{OrderID: int64(id), Line: 1, SKU: "A-1", Qty: 1})
		if err != nil {
			t.Error(err)
		}
		if !ok {
			return errors.New("sold out")
		}
		return nil
	}, func(round int) bool { return round == 4 })()
	lost.Wait(t)
	must(t, shop.buf.Flush(ctx))
	slices.Sort(sold)
	if got := db.Rows(`SELECT id FROM orders ORDER BY id`); len(sold) != 10 || fmt.Sprint(got) != fmt.Sprint(sold) {
		t.Errorf("sold %v, stored %v; want the same 10", sold, got)
	}
	wantRows(t, db, `SELECT stock, (SELECT COUNT(*) FROM headpond_dead) FROM stock`, "0|0")
}

// The examples need a Redis and a flusher, which go test cannot give them by itself.
func TestExamples(t *testing.T) {
	server := testenv.NewRedis(t)
	shop, db := openShop(t, server.Client(t))
	t.Setenv("REDIS_ADDR", server.Addr)
	var errs strings.Builder
	log.SetOutput(&errs)
	defer log.SetOutput(os.Stderr)
	for _, example := range []func(){
		Example, ExampleBuffer_Push, ExampleBuffer_Apply, ExampleBuffer_Subscribe, ExampleBuffer_Cancel, Example_flashSale,
	} {
		example()
	}
	if errs.Len() > 0 {
		t.Error(errs.String())
	}
	must(t, shop.buf.Flush(t.Context(), "orders", "stock"))
	wantRows(t, db, `SELECT id, status FROM orders ORDER BY id`, "7|paid", "8|unpaid", "9|unpaid", "100|unpaid")
	wantRows(t, db, `SELECT stock FROM stock`, "8")
}

func TestDocsQuoteTheExamples(t *testing.T) {
	t.Parallel()
	flat := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var source strings.Builder
	for _, file := range []string{"example_test.go", "example_checkout_test.go"} {
		text, err := os.ReadFile(file)
		must(t, err)
		source.WriteString(flat(string(text)))
	}
	for _, page := range []string{"checkout.md", "go-client.md"} {
		for _, block := range codeBlocks(t, page, "go") {
			if !strings.Contains(source.String(), flat(block)) {
				t.Errorf("%s shows code that is in no example:\n%s", page, block)
			}
		}
	}
}
