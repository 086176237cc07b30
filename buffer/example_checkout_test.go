package buffer_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headpond/headpond/buffer"
	"github.com/headpond/headpond/flusher"
)

type Order struct {
	ID     int64
	UserID int64
	Total  string
}

type Item struct {
	OrderID int64
	Line    int
	SKU     string
	Qty     int
}

type Shop struct {
	buf       *buffer.Buffer
	rdb       redis.UniversalClient
	db        *sql.DB
	inspector *flusher.Inspector
	payWithin time.Duration // 15 minutes
}

// Checkout queues an order, and its cancellation in case it is not paid in time.
func (s *Shop) Checkout(ctx context.Context, order Order, items []Item) error {
	place := []buffer.Entry{buffer.Insert("orders", order)}
	expire := []buffer.Entry{
		buffer.Update("orders", buffer.Row{"id": order.ID, "status": "cancelled"}).If("status", "unpaid"),
	}
	for _, item := range items {
		stock := buffer.Update("stock", buffer.Row{"sku": item.SKU})
		place = append(place, buffer.Insert("order_items", item), stock.Add("stock", -item.Qty))
		expire = append(expire, stock.Add("stock", item.Qty))
	}
	return s.buf.Push(ctx,
		buffer.Group(place...).
			ID(fmt.Sprint("order-", order.ID)).
			Notify(fmt.Sprint("user:", order.UserID)).
			Then("mail", map[string]any{"order": order.ID}),
		buffer.Group(expire...).ID(fmt.Sprint("expire-", order.ID)).After(s.payWithin),
	)
}

// Paid handles the payment provider's callback. After an error, have the provider call again.
func (s *Shop) Paid(ctx context.Context, orderID int64, paymentID string) (refund bool, err error) {
	outcome, err := s.buf.Apply(ctx, buffer.Update("orders", buffer.Row{"id": orderID, "status": "paid"}).
		If("status", "unpaid").
		ID("payment-"+paymentID))
	if err != nil {
		return false, err
	}
	if outcome.Status != buffer.Applied {
		return true, nil // cancelled, paid twice, or never stored
	}
	// This only frees memory early: the cancellation would now be skipped.
	_, _ = s.buf.Cancel(ctx, "orders", fmt.Sprint("expire-", orderID))
	return false, nil
}

// Status is what the "my order" page shows.
func (s *Shop) Status(ctx context.Context, orderID int64) (string, error) {
	var status string
	err := s.db.QueryRowContext(ctx, "SELECT status FROM orders WHERE id = ?", orderID).Scan(&status)
	if !errors.Is(err, sql.ErrNoRows) {
		return status, err
	}
	outcome, err := s.inspector.Outcome(ctx, "orders", fmt.Sprint("order-", orderID))
	if err != nil && !errors.Is(err, flusher.ErrNoOutcome) {
		return "", err
	}
	if outcome.Status == "dead" {
		return "failed", nil
	}
	return "processing", nil
}

// The first line makes a full Redis refuse the whole script. The set makes it safe to run twice.
var reserve = redis.NewScript(`#!lua
local stock, reserved, queue = unpack(KEYS)
local order, qty, entry = unpack(ARGV)
if redis.call('SISMEMBER', reserved, order) == 1 then return 1 end
if tonumber(redis.call('GET', stock) or 0) < tonumber(qty) then return 0 end
redis.call('RPUSH', queue, entry)
redis.call('SADD', reserved, order)
redis.call('DECRBY', stock, qty)
return 1`)

// Reserve takes stock in Redis and queues the order in one step. It reports false if sold out.
func (s *Shop) Reserve(ctx context.Context, order Order, item Item) (bool, error) {
	encoded, err := s.buf.Encode(ctx, buffer.Group(
		buffer.Insert("orders", order),
		buffer.Insert("order_items", item),
		buffer.Update("stock", buffer.Row{"sku": item.SKU}).Add("stock", -item.Qty),
	).ID(fmt.Sprint("order-", order.ID)))
	if err != nil {
		return false, err
	}
	// On Cluster, the hash tag puts these keys in the queue's slot.
	keys := []string{"stock:{orders}:" + item.SKU, "reserved:{orders}:" + item.SKU, encoded.Key}
	return reserve.Run(ctx, s.rdb, keys, order.ID, item.Qty, encoded.Text).Bool()
}

// A flash sale that cannot oversell: stock is reserved in Redis, in the script that queues the order.
func Example_flashSale() {
	ctx, rdb := context.Background(), connect()
	shop := &Shop{buf: buffer.New(rdb), rdb: rdb}
	defer shop.buf.Close()

	rdb.Set(ctx, "stock:{orders}:A-1", 1, 0)
	for id := int64(100); id < 102; id++ {
		sold, err := shop.Reserve(ctx, Order{ID: id, UserID: 42, Total: "19.90"}, Item{OrderID: id, Line: 1, SKU: "A-1", Qty: 1})
		if err != nil {
			log.Print(err)
		}
		fmt.Println(sold) // true, then false
	}
}
