package schema

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"
)

// Querier is a *sql.DB, *sql.Conn or *sql.Tx.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// eachRow scans each row of a query into dest and then calls visit, if not nil.
// Columns beyond dest are dropped.
func eachRow(ctx context.Context, q Querier, query string, visit func(), dest ...any) error {
	rows, err := q.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	for len(dest) < len(columns) {
		dest = append(dest, new(sql.RawBytes))
	}
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if visit != nil {
			visit()
		}
	}
	return rows.Err()
}

// literal spells text in a way that no sql_mode can misread. A placeholder
// would cost a round trip to prepare, unless the driver interpolates.
func literal(s string) string {
	return "_utf8mb4 X'" + hex.EncodeToString([]byte(s)) + "'"
}

// server is what a session says about itself.
type server struct {
	database     string
	mariaDB      bool
	major, minor int
	// foldsNames reports that database and table names ignore letter case.
	foldsNames bool
}

func readServer(ctx context.Context, q Querier) (server, error) {
	var (
		s       server
		version string
	)
	const query = "SELECT COALESCE(DATABASE(), ''), VERSION(), @@lower_case_table_names <> 0"
	if err := eachRow(ctx, q, query, nil, &s.database, &version, &s.foldsNames); err != nil {
		return server{}, err
	}
	if s.database == "" {
		return server{}, errNoDatabase
	}
	if _, err := fmt.Sscanf(version, "%d.%d", &s.major, &s.minor); err != nil {
		return server{}, fmt.Errorf("server version %q: %w", version, err)
	}
	s.mariaDB = strings.Contains(version, "MariaDB")
	return s, nil
}

func (s server) hasLongTimestamps() bool {
	return s.mariaDB && (s.major > 11 || s.major == 11 && s.minor >= 5)
}

// fold returns a database or table name in the form in which it is compared.
func (s server) fold(name string) string {
	if s.foldsNames {
		return strings.ToLower(name)
	}
	return name
}
