package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/spf13/pflag"
)

// The parsers' own errors can repeat a part of the password.
var errMySQLAddress = errors.New("want user:password@tcp(host:3306)/database, or mysql://user:password@host:3306/database " +
	"with any of @ / ? # % in the password percent-encoded, and only parameters that the Go MySQL driver knows")

type mysqlFlags struct{ dsn, password, caFile string }

func (m *mysqlFlags) add(fs *pflag.FlagSet) {
	secretVar(fs, &m.dsn, "mysql", "MySQL, as a `DSN` such as user:password@tcp(host:3306)/database, or a mysql:// URL")
	secretVar(fs, &m.password, "mysql-password", "the `password`, in place of one in --mysql")
	fs.StringVar(&m.caFile, "mysql-ca-file", "", "use TLS for MySQL, and trust the certificates in this PEM `file`")
}

func (m *mysqlFlags) config() (*mysql.Config, error) {
	if m.dsn == "" {
		return nil, errors.New("not set: give a DSN such as 'app:secret@tcp(127.0.0.1:3306)/shop', or set HEADPOND_MYSQL")
	}
	config, err := parseMySQL(strings.TrimSpace(m.dsn))
	if err != nil || !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, config.Net) {
		return nil, errMySQLAddress
	}
	if config.DBName == "" {
		return nil, errors.New("no database is named: add it after the slash, as in tcp(127.0.0.1:3306)/shop")
	}
	config.Passwd = cmp.Or(m.password, config.Passwd)
	config.Logger = libraryLog{}
	if m.caFile != "" {
		roots, err := readRoots(m.caFile)
		if err != nil {
			return nil, err
		}
		config.TLS, config.AllowFallbackToPlaintext = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, false
	}
	return config, nil
}

func parseMySQL(text string) (*mysql.Config, error) {
	if !strings.HasPrefix(strings.ToLower(text), "mysql://") {
		return mysql.ParseDSN(text)
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return nil, errMySQLAddress
	}
	addr := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config, err := mysql.ParseDSN("tcp(" + addr + ")/" + url.PathEscape(strings.Trim(u.Path, "/")) + "?" + u.Query().Encode())
	if err != nil {
		return nil, err
	}
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	return config, nil
}
