package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const shoppers = 256

type order struct {
	OrderNo   int64     `db:"order_no"`
	UserID    int64     `db:"user_id"`
	SKU       string    `db:"sku"`
	Quantity  int64     `db:"quantity"`
	Amount    string    `db:"amount"`
	CreatedAt time.Time `db:"created_at"`

	cents int64
}

var products = []struct {
	sku   string
	cents int64
}{{"KETTLE-1", 3490}, {"LAMP-2", 1999}, {"RADIO-3", 5925}, {"SCARF-4", 1250}}

func newOrder(number int64) order {
	product, quantity := products[rand.IntN(len(products))], 1+rand.Int64N(3)
	cents := product.cents * quantity
	return order{
		OrderNo: number, UserID: rand.Int64N(100_000), SKU: product.sku, Quantity: quantity,
		Amount: fmt.Sprintf("%d.%02d", cents/100, cents%100), CreatedAt: time.Now(), cents: cents,
	}
}

// A sale is the application's own record of the orders that it confirmed.
type sale struct {
	placed, accepted, cents atomic.Int64

	took  time.Duration
	waits []time.Duration // of each checkout, sorted
}

// hold has every shopper place one order after another, for a time.
func (s *sale) hold(ctx context.Context, length time.Duration, place func(context.Context, order) error) error {
	start := time.Now()
	var mu sync.Mutex
	crowd, ctx := errgroup.WithContext(ctx)
	for range shoppers {
		crowd.Go(func() error {
			var waits []time.Duration
			for time.Since(start) < length {
				o := newOrder(s.placed.Add(1))
				if err := place(ctx, o); err != nil {
					return err
				}
				waits = append(waits, time.Since(o.CreatedAt))
				s.accepted.Add(1)
				s.cents.Add(o.cents)
			}
			mu.Lock()
			defer mu.Unlock()
			s.waits = append(s.waits, waits...)
			return nil
		})
	}
	err := crowd.Wait()
	s.took = time.Since(start)
	slices.Sort(s.waits)
	return err
}

func (s *sale) wait(percentile int) time.Duration { return s.waits[(len(s.waits)-1)*percentile/100] }

func (s *sale) rate(over time.Duration) int64 {
	return int64(float64(s.accepted.Load()) / over.Seconds())
}
