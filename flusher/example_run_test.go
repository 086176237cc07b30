package flusher_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/headpond/headpond/flusher"
	"github.com/headpond/headpond/internal/testenv"
)

func TestExamples(t *testing.T) {
	t.Parallel()
	s := newShop(t, "CREATE TABLE orders (id INT PRIMARY KEY, mails INT NOT NULL DEFAULT 0)", "CREATE TABLE order_items (id INT)")
	s.Push("orders", `{"id":1,"coupon":"X"}`, `{"id":2,"@then":[{"queue":"mail","payload":{"order":2}}]}`)
	ctx, stop := context.WithCancel(s.within())
	served := make(chan error)
	go func() { served <- serveOrders(ctx, s.rdb, s.login) }()
	s.WaitSettled("orders")
	stop()
	s.Must(<-served)

	var sent atomic.Int64
	addMailHandler(&s.config, func(_ context.Context, key string, order int64) error {
		if key == "" || order != 2 {
			return errors.New("not the task that was queued")
		}
		sent.Add(1)
		return nil
	})
	s.start()
	testenv.Eventually(t, "the mail", func() bool { return sent.Load() == 1 })
	s.WaitSettled("mail")

	s.MustExec("ALTER TABLE orders ADD coupon TEXT")
	if got, err := replayCoupons(s.within(), s.rdb, s.login); err != nil || got != (flusher.ReplayResult{Applied: 1}) {
		t.Errorf("replay: %+v, %v", got, err)
	}
	s.Want("SELECT * FROM orders ORDER BY id", "1|0|X", "2|1|NULL")
}
