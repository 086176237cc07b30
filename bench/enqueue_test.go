package bench_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/headpond/headpond/bench/internal/workload"
	"github.com/headpond/headpond/buffer"
	"github.com/headpond/headpond/flusher"
)

// BenchmarkEnqueue makes one call for each order.
func BenchmarkEnqueue(b *testing.B) {
	for _, goroutines := range []int{256, 1} {
		b.Run(fmt.Sprintf("goroutines=%d", goroutines), func(b *testing.B) {
			r, n := newRig(b), *rows
			if goroutines == 1 {
				n = max(n/5, 1)
			}
			load, orders := workload.Orders(n), newOrders(n)
			enqueue := func(push func(workload.Order) error) sample {
				r.quiet()
				s := r.measure(n, func() error { return inParallel(goroutines, orders, push) })
				if got := r.rdb.LLen(r.Context(), r.key("orders")).Val(); got != int64(n) {
					r.Fatalf("the list has %d entries, want %d", got, n)
				}
				return s
			}

			r.compare(contender{"buffer", func() sample {
				r.reset(load)
				buf := r.validatingBuffer(load)
				defer buf.Close()
				return enqueue(func(o workload.Order) error { return buf.Insert(r.Context(), "orders", o) })
			}}, contender{"push", func() sample {
				r.reset(load)
				key := r.key("orders")
				return enqueue(func(o workload.Order) error {
					entry, err := json.Marshal(o)
					if err != nil {
						return err
					}
					return r.rdb.RPush(r.Context(), key, entry).Err()
				})
			}})
		})
	}
}

// validatingBuffer has a flusher publish the schema, and proves that the buffer uses it.
func (r *rig) validatingBuffer(load workload.Load) *buffer.Buffer {
	r.must(r.newFlusher(r.rdb, load, flusher.Settings{}).Drain(r.Context()))
	buf := buffer.New(r.rdb, buffer.WithPrefix(r.prefix))
	bad := workload.NewOrder(0)
	bad.Amount = "abc"
	if err := buf.Insert(r.Context(), "orders", bad); !errors.Is(err, buffer.ErrInvalid) {
		r.Fatalf("validation is off: Insert of a bad order returned %v", err)
	}
	return buf
}
