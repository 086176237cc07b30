package testenv

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Redis is a private Redis or Valkey server.
type Redis struct {
	*server
}

var findRedis = sync.OnceValues(func() (string, error) {
	return find("HEADPOND_TEST_REDIS_SERVER", "redis-server", "valkey-server")
})

// NewRedis starts a server for one test, with args such as "--maxmemory", "8mb" added to its
// command line. It persists nothing unless told to, by SAVE or "--appendonly", "yes".
func NewRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	r, err := StartRedis(Options{Args: args})
	require(t, err)
	t.Cleanup(r.Close)
	return r
}

// StartRedis starts a server.
func StartRedis(opts Options) (*Redis, error) {
	path, err := findRedis()
	if err != nil {
		return nil, err
	}
	s, err := newServer("redis")
	if err != nil {
		return nil, err
	}
	r := &Redis{server: s}
	own := []string{path, "--bind", "127.0.0.1", "--port", s.port.String(), "--dir", s.Dir, "--save", "",
		"--enable-debug-command", "local", "--repl-diskless-sync-delay", "0"}
	if opts.Durable {
		own = append(own, "--appendonly", "yes")
	}
	s.argv = slices.Concat(own, opts.Args)
	s.ping = r.answers
	if err := r.Start(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// answers accepts a refusal too: a test may have asked for a password.
func (r *Redis) answers() error {
	// go-redis would log each refused connection.
	conn, err := net.Dial("tcp", r.Addr)
	if err != nil {
		return err
	}
	conn.Close()
	c := r.connect()
	defer c.Close()
	err = c.Ping(context.Background()).Err()
	if _, refused := errors.AsType[redis.Error](err); refused && !redis.IsLoadingError(err) {
		return nil
	}
	return err
}

// URL returns the server's address as headpond's --redis takes it.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Client returns a client that is closed when the test ends.
func (r *Redis) Client(t testing.TB) *redis.Client {
	c := r.connect()
	t.Cleanup(func() { c.Close() })
	return c
}

func (r *Redis) connect() *redis.Client { return redis.NewClient(&redis.Options{Addr: r.Addr}) }
