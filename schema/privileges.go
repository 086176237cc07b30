package schema

import (
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"strings"
)

// tablePrivileges are what ALL PRIVILEGES means for a table.
var tablePrivileges = []string{
	"ALTER", "CREATE", "CREATE VIEW", "DELETE", "DROP", "INDEX", "INSERT",
	"REFERENCES", "SELECT", "SHOW VIEW", "TRIGGER", "UPDATE",
}

// Privileges returns the set of privileges, by upper-case name such as "INSERT",
// that the session has on the whole of a table of the current database. The
// table need not exist. Grants count at every level and through active roles,
// but not those on single columns.
func Privileges(ctx context.Context, q Querier, table string) (map[string]bool, error) {
	srv, err := readServer(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("read the account's grants: %w", err)
	}
	granted, err := readGrants(ctx, q, srv, table)
	if err != nil {
		return nil, fmt.Errorf("read the account's grants: %w", err)
	}
	return granted.all(), nil
}

// grants are a session's privileges on one table.
type grants struct {
	// wide come from grants on the server or the database, narrow from those on the table.
	wide, narrow map[string]bool
}

func (g grants) all() map[string]bool {
	all := maps.Clone(g.wide)
	maps.Copy(all, g.narrow)
	return all
}

// seesAllTables reports whether information_schema lists the keys of every
// table in the database.
func (g grants) seesAllTables() bool {
	return g.wide["SELECT"] || g.wide["INSERT"] || g.wide["UPDATE"]
}

func readGrants(ctx context.Context, q Querier, srv server, table string) (grants, error) {
	var (
		lines    []string
		line     string
		setting  string
		wildcard = true
	)
	if err := eachRow(ctx, q, "SHOW GRANTS", func() { lines = append(lines, line) }, &line); err != nil {
		return grants{}, err
	}
	// With MySQL's partial_revokes, % and _ in a grant stand for themselves.
	err := eachRow(ctx, q, "SHOW GLOBAL VARIABLES LIKE 'partial_revokes'", func() { wildcard = setting != "ON" }, &line, &setting)
	if err != nil {
		return grants{}, err
	}
	return parseGrants(lines, srv, table, wildcard), nil
}

// parseGrants reads the output of SHOW GRANTS, in which both servers include
// what the active roles give.
func parseGrants(lines []string, srv server, table string, wildcard bool) grants {
	g := grants{wide: map[string]bool{}, narrow: map[string]bool{}}
	// Of a grantee's database patterns that match, a server heeds only the closest.
	type match struct {
		closeness int
		names     []string
	}
	closest := map[string]match{}
	database := srv.fold(srv.database)

	for _, line := range lines {
		statement := tokenize(line)
		list, target, _ := statement.cut("ON")
		if len(list) < 2 || !target.at(1).is(".") { // a role, a proxy or a routine
			continue
		}
		names := privilegeNames(list[1:])
		onDatabase, grantee := srv.fold(target.at(0).text), target.at(4).text
		switch {
		case statement[0].is("REVOKE"): // listed after the global grant that it limits
			if onDatabase == database {
				setAll(g.wide, names, false)
			}
		case target.at(0).is("*"):
			setAll(g.wide, names, true)
		case !target.at(2).is("*"):
			if onDatabase == database && srv.fold(target.at(2).text) == srv.fold(table) {
				setAll(g.narrow, names, true)
			}
		default:
			if closeness := matchDatabase(onDatabase, database, wildcard); closeness > closest[grantee].closeness {
				closest[grantee] = match{closeness, names}
			}
		}
	}
	for _, m := range closest {
		setAll(g.wide, m.names, true)
	}
	return g
}

func setAll(set map[string]bool, names []string, granted bool) {
	for _, name := range names {
		if granted {
			set[name] = true
		} else {
			delete(set, name)
		}
	}
}

func privilegeNames(list tokens) []string {
	var names []string
	for _, item := range list.list() {
		if columns, _ := item.cutGroup(); columns != nil || item.has("USAGE") {
			continue
		}
		if item.has("ALL") {
			return tablePrivileges
		}
		words := make([]string, len(item))
		for i, word := range item {
			words[i] = word.text
		}
		names = append(names, strings.Join(words, " "))
	}
	return names
}

// matchDatabase returns 0 if a grant's pattern does not match the database, and
// otherwise more the later its first wildcard comes.
func matchDatabase(pattern, database string, wildcard bool) int {
	closeness, expression := math.MaxInt, ""
	for runes, i := []rune(pattern), 0; i < len(runes); i++ {
		switch r := runes[i]; {
		case wildcard && r == '%':
			closeness, expression = min(closeness, i+1), expression+".*"
		case wildcard && r == '_':
			closeness, expression = min(closeness, i+1), expression+"."
		default:
			if wildcard && r == '\\' && i+1 < len(runes) {
				i++
			}
			expression += regexp.QuoteMeta(string(runes[i]))
		}
	}
	if !regexp.MustCompile("(?s)^" + expression + "$").MatchString(database) {
		return 0
	}
	return closeness
}
