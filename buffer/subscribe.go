package buffer

import (
	"context"

	"github.com/headpond/headpond/internal/entry"
)

// Subscribe returns the outcomes of the entries that Notify a topic, from now on. The
// channel is closed when the context ends or the Buffer is closed.
//
// Events are best effort. The subscription reconnects by itself, but misses what is
// published while it is cut off or not read, and an event can come twice.
func (b *Buffer) Subscribe(ctx context.Context, topic string) (<-chan Outcome, error) {
	if b.ctx.Err() != nil {
		return nil, ErrClosed
	}
	ctx, stop := b.untilClosed(ctx)
	events := make(chan Outcome)
	deliver := func(r entry.Report) {
		select {
		case events <- outcomeOf(r):
		case <-ctx.Done():
		}
	}
	end := func() {
		stop()
		close(events)
	}
	if err := b.redis.Subscribe(ctx, topic, deliver, end); err != nil {
		stop()
		return nil, wrap(err)
	}
	return events, nil
}
