package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headpond/headpond/buffer"
)

func (s *shop) sellDirectly(ctx context.Context, length time.Duration) (*sale, error) {
	var sold sale
	screen := showProgress(func() string { return "in MySQL " + count(sold.accepted.Load()) })
	defer screen.stop()
	return &sold, sold.hold(ctx, length, func(ctx context.Context, o order) error {
		_, err := s.db.ExecContext(ctx,
			"INSERT INTO direct_orders (order_no, user_id, sku, quantity, amount, created_at) VALUES (?, ?, ?, ?, ?, ?)",
			o.OrderNo, o.UserID, o.SKU, o.Quantity, o.Amount, o.CreatedAt)
		return err
	})
}

// sellThroughHeadpond also returns the time from the first order until the last was in MySQL.
func (s *shop) sellThroughHeadpond(ctx context.Context, length time.Duration) (*sale, time.Duration, error) {
	var sold sale
	screen := showProgress(func() string {
		status, err := s.inspector.Status(ctx, nil)
		if err != nil || status.Queue("orders") == nil {
			return "no status"
		}
		q := status.Queue("orders")
		return fmt.Sprintf("in MySQL %s   waiting in Redis %s   accepted %s", count(q.Applied), count(q.Backlog), count(sold.accepted.Load()))
	})
	defer screen.stop()

	start := time.Now()
	acts, actsCtx := errgroup.WithContext(ctx)
	acts.Go(func() error {
		return sold.hold(actsCtx, length, func(ctx context.Context, o order) error { return s.buf.Insert(ctx, "orders", o) })
	})
	acts.Go(func() error {
		if err := sleep(actsCtx, length/2); err != nil {
			return err
		}
		s.flusher.Kill()
		screen.say(fmt.Sprintf("kill -9 the flusher (pid %d); shoppers notice nothing", s.flusher.Pid()))
		err := s.startFlusher(actsCtx)
		if err == nil {
			screen.say(fmt.Sprintf("a new flusher (pid %d) takes over when the %s lease ends", s.flusher.Pid(), lease))
		}
		return err
	})
	if err := acts.Wait(); err != nil {
		return nil, 0, err
	}

	screen.say("the sale is over; the backlog drains")
	drainCtx, cancel := context.WithTimeout(ctx, time.Minute+20*length)
	defer cancel()
	if err := s.buf.Flush(drainCtx, "orders"); err != nil {
		return nil, 0, fmt.Errorf("wait for the backlog: %w\n%s", err, s.flusher.Output())
	}
	return &sold, time.Since(start), nil
}

// trickle sends orders in waves until the context ends.
func (s *shop) trickle(ctx context.Context, number int64) error {
	const ticksPerWave = 300
	for tick := 0; sleep(ctx, 100*time.Millisecond) == nil; tick++ {
		var entries []buffer.Entry
		for range 110 + int(100*math.Sin(2*math.Pi*float64(tick)/ticksPerWave)) {
			number++
			entries = append(entries, buffer.Insert("orders", newOrder(number)))
		}
		if tick%ticksPerWave == 0 {
			entries = append(entries, buffer.Update("orders", buffer.Row{"id": -number, "quantity": 2})) // no such order
		}
		if err := s.buf.Push(ctx, entries...); err != nil && ctx.Err() == nil {
			return err
		}
		if err := s.checkFlusher(); err != nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
