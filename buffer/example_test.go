package buffer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headpond/headpond/buffer"
)

func connect() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")})
}

func Example() {
	ctx, rdb := context.Background(), connect()

	type Order struct {
		ID     int64
		UserID int64
		Amount string `db:"total"`
		Status string `db:",omitempty"` // if empty, the column's default
	}
	buf := buffer.New(rdb)
	defer buf.Close()

	if err := buf.Insert(ctx, "orders", Order{ID: 7, UserID: 42, Amount: "19.90"}); err != nil {
		log.Print(err)
	}
}

func ExampleBuffer_Push() {
	ctx, buf := context.Background(), buffer.New(connect())
	defer buf.Close()

	err := buf.Push(ctx,
		buffer.Upsert("orders", buffer.Row{"id": 8, "user_id": 42, "total": "5.00"}),
		buffer.Update("stock", buffer.Row{"sku": "A-1"}).Add("stock", -1),
		buffer.Delete("orders", buffer.Row{"id": 3}).If("status", "cancelled"),
	)
	switch {
	case errors.Is(err, buffer.ErrInvalid):
		log.Print("nothing was queued, and nothing would be next time: ", err)
	case errors.Is(err, buffer.ErrOutcomeUnknown):
		log.Print("some may be queued; only entries with an ID are safe to push again: ", err)
	case err != nil:
		log.Print("nothing was queued; try again later: ", err)
	}
}

func ExampleBuffer_Apply() {
	ctx, buf := context.Background(), buffer.New(connect())
	defer buf.Close()

	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	outcome, err := buf.Apply(ctx, buffer.Update("orders", buffer.Row{"id": 7, "status": "paid"}).If("status", "unpaid"))
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(outcome.Status) // applied, skipped or dead
}

func ExampleBuffer_Subscribe() {
	ctx, buf := context.Background(), buffer.New(connect())
	defer buf.Close()

	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	events, err := buf.Subscribe(ctx, "user:42")
	if err != nil {
		log.Print(err)
		return
	}
	order := buffer.Insert("orders", buffer.Row{"id": 9, "user_id": 42, "total": "1.00"})
	if err := buf.Push(ctx, order.ID("order-9").Notify("user:42")); err != nil {
		log.Print(err)
		return
	}
	if event, ok := <-events; ok {
		fmt.Println(event.ID, event.Status) // order-9 applied
	}
}

func ExampleBuffer_Cancel() {
	ctx, buf := context.Background(), buffer.New(connect())
	defer buf.Close()

	reminder := buffer.Task("mail", map[string]any{"order": 7}).ID("remind-7").After(24 * time.Hour)
	if err := buf.Push(ctx, reminder); err != nil {
		log.Print(err)
	}
	found, err := buf.Cancel(ctx, "mail", "remind-7")
	fmt.Println(found, err) // true <nil>
}

func ExampleInvalidError() {
	buf := buffer.New(connect())
	defer buf.Close()

	err := buf.Insert(context.Background(), "orders", buffer.Row{"id": 7, "total": math.NaN()})
	if invalid, ok := errors.AsType[*buffer.InvalidError](err); ok {
		fmt.Println(invalid.Index, invalid.Table, invalid.Column)
	}
	fmt.Println(err)
	// Output:
	// 0 orders total
	// headpond: entry 0: orders: column "total": NaN and infinity cannot be stored
}
