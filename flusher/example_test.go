package flusher_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"github.com/headpond/headpond/flusher"
)

func Example() {
	rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379"})
	mysqlConfig, err := mysql.ParseDSN("app:secret@tcp(127.0.0.1:3306)/shop")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := serveOrders(ctx, rdb, mysqlConfig); err != nil {
		log.Print(err)
	}
}

func serveOrders(ctx context.Context, rdb redis.UniversalClient, mysqlConfig *mysql.Config) error {
	f, err := flusher.New(rdb, mysqlConfig, flusher.Config{Tables: []string{"orders", "order_items"}})
	if err != nil {
		return err
	}
	return f.Run(ctx)
}

func ExampleHandler() {
	config := flusher.Config{Tables: []string{"orders"}}
	addMailHandler(&config, func(_ context.Context, key string, order int64) error {
		log.Printf("mail for order %d, with the idempotency key %s", order, key)
		return nil
	})
}

func addMailHandler(config *flusher.Config, sendMail func(ctx context.Context, key string, order int64) error) {
	config.Handlers = map[string]flusher.Handler{
		"mail": {
			Concurrency: 8,
			Handle: func(ctx context.Context, tx *sql.Tx, task flusher.Task) error {
				var mail struct{ Order int64 }
				if err := json.Unmarshal(task.Payload, &mail); err != nil {
					return err
				}
				// At least once: the provider knows a repeat by the task's id.
				if err := sendMail(ctx, task.ID, mail.Order); err != nil {
					return err
				}
				// Exactly once.
				_, err := tx.ExecContext(ctx, "UPDATE orders SET mails = mails + 1 WHERE id = ?", mail.Order)
				return err
			},
		},
	}
}

func ExampleInspector_Replay() {
	mysqlConfig, err := mysql.ParseDSN("app:secret@tcp(127.0.0.1:3306)/shop")
	if err != nil {
		log.Fatal(err)
	}
	result, err := replayCoupons(context.Background(), nil, mysqlConfig)
	fmt.Println(result.Applied, "applied,", result.Dead, "still dead;", err)
}

func replayCoupons(ctx context.Context, rdb redis.UniversalClient, mysqlConfig *mysql.Config) (result flusher.ReplayResult, _ error) {
	inspector, err := flusher.NewInspector(rdb, mysqlConfig, "")
	if err != nil {
		return result, err
	}
	defer inspector.Close()
	result, err = inspector.Replay(ctx, flusher.Filter{Queue: "orders", Reason: "coupon"}, flusher.ReplayOptions{})
	return result, err
}
