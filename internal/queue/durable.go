package queue

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Durability is who must have a push, besides the primary's memory.
type Durability struct {
	Replicas int
	AOF      bool
}

// Together these stay under the client's default read timeout, which covers a pipeline.
// With appendfsync everysec, a sync can take two seconds.
const (
	replicasWaitMS = 1500
	aofWaitMS      = 2500
)

// clustered is what a push needs of a *redis.ClusterClient.
type clustered interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
	ReloadState(ctx context.Context)
}

// send runs a write. If the write succeeds, the error says why it may not be durable.
func (q *Producer) send(ctx context.Context, node redis.UniversalClient, args []any) (*redis.Cmd, error) {
	write, d := redis.NewCmd(ctx, args...), q.durability
	if d == (Durability{}) {
		write.SetErr(node.Process(ctx, once{write}))
		return write, nil
	}
	// WAIT speaks only of its own connection, and a Cluster client would send it to any node.
	if cluster, ok := node.(clustered); ok {
		primary, err := cluster.MasterForKey(ctx, q.List)
		if err != nil {
			return redis.NewCmdResult(nil, err), nil
		}
		node = primary
	}
	var replicas, aof *redis.Cmd
	pipe := node.Pipeline()
	_ = pipe.Process(ctx, once{write}) // only adds it to the pipeline
	if d.Replicas > 0 {
		replicas = pipe.Do(ctx, "wait", d.Replicas, replicasWaitMS)
	}
	if d.AOF {
		aof = pipe.Do(ctx, "waitaof", 1, 0, aofWaitMS)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		if write.Err() == nil && write.Val() == nil {
			write.SetErr(err)
		}
		// A WAIT is also ended with an error when its primary becomes a replica.
		_, answered := errors.AsType[redis.Error](err)
		passing := !answered || redis.HasErrorPrefix(err, "UNBLOCKED") || redis.IsReadOnlyError(err)
		return write, &PushError{Unknown: true, Passing: passing, Err: fmt.Errorf("confirm the push: %w", err)}
	}
	return write, d.confirmed(replicas, aof)
}

func (d Durability) confirmed(replicas, aof *redis.Cmd) error {
	if replicas != nil {
		if n, _ := replicas.Int(); n < d.Replicas {
			return &PushError{Unknown: true, Passing: true, Err: fmt.Errorf("%d of %d replicas confirmed the push", n, d.Replicas)}
		}
	}
	if aof != nil {
		if synced, _ := aof.Int64Slice(); len(synced) == 0 || synced[0] == 0 {
			return &PushError{Unknown: true, Passing: true, Err: errors.New("the AOF was not synced in time")}
		}
	}
	return nil
}
