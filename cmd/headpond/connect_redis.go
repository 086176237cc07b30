package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"
)

// The parsers' own errors repeat the URL, and with it the password.
var errRedisURL = errors.New("want redis://[user:password@]host:port, or the scheme rediss, redis+cluster or redis+sentinel, " +
	"with any of @ / ? # % in a password percent-encoded")

// poolSize lets each idle queue block on a connection of its own. They are made only as needed.
const poolSize = "256"

type redisFlags struct {
	url, password             string
	caFile, certFile, keyFile string
}

func (r *redisFlags) add(fs *pflag.FlagSet) {
	secretVar(fs, &r.url, "redis", "Redis, as a `URL`: redis://, rediss://, redis[s]+cluster:// or redis[s]+sentinel://")
	secretVar(fs, &r.password, "redis-password", "the `password`, in place of one in --redis")
	fs.StringVar(&r.caFile, "redis-ca-file", "", "trust the certificates in this PEM `file` for Redis")
	fs.StringVar(&r.certFile, "redis-cert-file", "", "the client certificate for Redis, a PEM `file`")
	fs.StringVar(&r.keyFile, "redis-key-file", "", "the key of the client certificate, a PEM `file`")
}

func (r *redisFlags) client() (redis.UniversalClient, error) {
	if r.url == "" {
		return nil, errors.New("not set: give a URL such as redis://127.0.0.1:6379, or set HEADPOND_REDIS")
	}
	u, topology, err := parseRedisURL(strings.TrimSpace(r.url))
	if err != nil {
		return nil, err
	}
	switch topology {
	case "":
		o, err := redis.ParseURL(u.String())
		if err != nil {
			return nil, err
		}
		err = r.secure(&o.Password, o.TLSConfig)
		return redis.NewClient(o), err
	case "cluster":
		if db := strings.Trim(u.Path, "/"); db != "" && db != "0" {
			return nil, errors.New("a Cluster has only database 0")
		}
		o, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return nil, err
		}
		err = r.secure(&o.Password, o.TLSConfig)
		return redis.NewClusterClient(o), err
	case "sentinel":
		o, err := sentinelOptions(u)
		if err != nil {
			return nil, err
		}
		err = r.secure(&o.Password, o.TLSConfig)
		return redis.NewFailoverClient(o), err
	default:
		return nil, errRedisURL
	}
}

// parseRedisURL returns a URL as go-redis reads it, with no topology in its scheme and all
// hosts but the first as "addr" parameters.
func parseRedisURL(text string) (u *url.URL, topology string, err error) {
	scheme, rest, _ := strings.Cut(text, "://")
	scheme, topology, _ = strings.Cut(strings.ToLower(scheme), "+")
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndex(rest, "@") + 1
	if scheme != "redis" && scheme != "rediss" || start >= end {
		return nil, "", errRedisURL
	}
	hosts := strings.Split(rest[start:end], ",")
	if len(hosts) > 1 && topology == "" {
		return nil, "", errors.New("several hosts need the scheme redis+cluster or redis+sentinel")
	}
	port := "6379"
	if topology == "sentinel" {
		port = "26379"
	}
	for n, host := range hosts {
		if u, err = url.Parse("//" + host); err != nil || u.Hostname() == "" {
			return nil, "", errRedisURL
		}
		hosts[n] = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	}
	if u, err = url.Parse(scheme + "://" + rest[:start] + hosts[0] + rest[end:]); err != nil {
		return nil, "", errRedisURL
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, "", errRedisURL
	}
	if !query.Has("pool_size") {
		query.Set("pool_size", poolSize)
	}
	query["addr"] = append(hosts[1:], query["addr"]...)
	u.RawQuery = query.Encode()
	return u, topology, nil
}

// sentinelOptions reads redis+sentinel://user:password@sentinels/name[/db]. The login is
// that of the data nodes, as in the other schemes, where go-redis has it be the sentinels'.
func sentinelOptions(u *url.URL) (*redis.FailoverOptions, error) {
	query := u.Query()
	if !query.Has("master_name") {
		name, db, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
		if name == "" {
			return nil, errors.New("name the primary, as in redis+sentinel://host:26379/mymaster")
		}
		query.Set("master_name", name)
		u.Path = "/" + db
	}
	if !query.Has("password") {
		password, _ := u.User.Password()
		query.Set("username", u.User.Username())
		query.Set("password", password)
		u.User = nil
	}
	if query.Has("sentinel_password") {
		u.User = url.UserPassword(query.Get("sentinel_username"), query.Get("sentinel_password"))
		query.Del("sentinel_username")
		query.Del("sentinel_password")
	}
	u.RawQuery = query.Encode()
	return redis.ParseFailoverURL(u.String())
}

// secure applies the flags that keep secrets and certificates out of the URL.
func (r *redisFlags) secure(password *string, config *tls.Config) (err error) {
	*password = cmp.Or(r.password, *password)
	if config == nil && r.caFile+r.certFile+r.keyFile != "" {
		return errors.New("a certificate is given, but the URL asks for no TLS: start it with rediss")
	}
	if r.caFile != "" {
		if config.RootCAs, err = readRoots(r.caFile); err != nil {
			return err
		}
	}
	if r.certFile+r.keyFile != "" {
		pair, err := tls.LoadX509KeyPair(cmp.Or(r.certFile, r.keyFile), cmp.Or(r.keyFile, r.certFile))
		if err != nil {
			return fmt.Errorf("the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

func readRoots(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}
