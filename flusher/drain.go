package flusher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headpond/headpond/internal/queue"
)

const (
	// drainPoll is for what other flushers do. This one's acks end the wait at once.
	drainPoll = 50 * time.Millisecond
	// lookAtAll is the time between looks at more than the first unfinished queue.
	lookAtAll = 250 * time.Millisecond
	// drainPruning bounds the time that a drain spends on old receipts.
	drainPruning = 5 * time.Second
)

// goal is one shard on its way to a barrier.
type goal struct {
	*worker
	barrier *queue.Barrier
	moves   int64
	movedAt time.Time
	err     error
}

func (p *process) drain(ctx context.Context) error {
	var left []*goal
	for _, f := range p.families {
		for _, w := range f.shards() {
			left = append(left, &goal{worker: w, barrier: w.queue.Barrier(), movedAt: time.Now()})
		}
	}
	for lookedAt := (time.Time{}); ; {
		if time.Since(lookedAt) > lookAtAll {
			lookedAt = time.Now()
			left = slices.DeleteFunc(left, func(d *goal) bool { return d.passed(ctx) })
		}
		for len(left) > 0 && left[0].passed(ctx) {
			left = left[1:]
		}
		if len(left) == 0 {
			break
		}
		for _, d := range left {
			if time.Since(d.movedAt) > p.cfg.StallTimeout {
				return fmt.Errorf("queue %s has made no progress for %v: %s", d.queue.Name, p.cfg.StallTimeout, d.cause())
			}
		}
		select {
		case <-p.acked:
		case <-time.After(drainPoll):
		case <-ctx.Done():
			return fmt.Errorf("stopped before queue %s was drained: %w", left[0].queue.Name, context.Cause(ctx))
		}
	}
	p.tidy(ctx)
	return nil
}

func (d *goal) passed(ctx context.Context) (passed bool) {
	if passed, d.err = d.barrier.Passed(ctx); d.err != nil {
		return false
	}
	if moves := d.barrier.State.Settled + d.progress.Load(); moves != d.moves {
		d.moves, d.movedAt = moves, time.Now()
	}
	if d.shard > 0 || d.settings.Shards == 0 {
		return passed
	}
	// Producers wait while the number of shards changes, so that is not left half done.
	s := d.state.Load()
	return passed && s != nil && !s.Resharding()
}

func (d *goal) cause() string {
	if d.err != nil {
		return d.err.Error()
	}
	s, controls := d.barrier.State, d.controls.Load()
	if controls != nil && controls.Paused {
		return `it is paused: run "headpond resume"`
	}
	return cmp.Or(d.health.cause(), s.Held, s.WrongType, fmt.Sprintf("its owner, %s, reports no error", s.Owner))
}

// tidy does the chores that a short run would otherwise never get to.
func (p *process) tidy(ctx context.Context) {
	p.relay(ctx)
	ctx, cancel := context.WithTimeout(ctx, drainPruning)
	defer cancel()
	for _, f := range p.families {
		id, _, err := p.store.FindQueue(ctx, p.cfg.Prefix, f.spec.Name)
		if err == nil && id != 0 {
			err = p.prune(ctx, f.spec.Name, id)
		}
		if err != nil && ctx.Err() == nil {
			p.cfg.Logger.Warn("old receipts were not pruned", "queue", f.spec.Name, "cause", err)
		}
	}
}
