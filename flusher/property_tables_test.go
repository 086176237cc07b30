package flusher_test

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

type table struct {
	name       string
	ddl        []string
	primary    []string
	uniqueCode bool
	// values are what each column may be given. They are few, so that entries collide.
	values  map[string][]string
	columns []string
	// shape, if set, is the columns that every row has. Rows of one shape share statements.
	shape []string
	// conditions are the columns that "@if" may name.
	conditions []string
	// orphan is a parent that never exists.
	orphan string
	// unsigned reports that n cannot be given -1.
	unsigned bool
}

// world is two tables, and the operations that entries use on them.
type world struct {
	parents, children *table
	written           []*table
	ops               []string
	groupSize         int
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func oneIn(t *rapid.T, n int, label string) bool { return rapid.IntRange(1, n).Draw(t, label) == n }

func drawWorld(t *rapid.T) world {
	keys := pick(t, "keys", 3, 6, 30)
	// Some of these are equal under some collations.
	texts := append([]string{`"a"`, `"A"`, `"á"`, `"a "`}, each(`"k#"`, 2, keys)...)
	collation := pick(t, "collation", "utf8mb4_general_ci", "utf8mb4_bin", "utf8mb4_unicode_ci")
	numbers := each("#", 1, keys)

	idType, ids, orphan := "INT", numbers, "99"
	if oneIn(t, 3, "text key") {
		idType, ids, orphan = "VARCHAR(4)", texts, `"zz"`
	}
	parents := &table{name: "parents", primary: []string{"id"}, values: map[string][]string{"id": ids, "code": texts}}
	parents.draw(t, collation, "id "+idType)

	children := &table{name: "children", primary: []string{"id"}, orphan: orphan,
		values: map[string][]string{"id": numbers, "code": texts, "parent": append(slices.Clone(ids), "null", orphan)}}
	definitions := []string{"id INT"}
	if oneIn(t, 2, "composite key") {
		children.primary, children.values["part"] = []string{"id", "part"}, texts[:2]
		definitions = append(definitions, "part VARCHAR(4)")
	}
	definitions = append(definitions, "parent "+idType)
	if action := pick(t, "foreign key", "", "RESTRICT", "CASCADE", "SET NULL"); action != "" {
		definitions = append(definitions, "FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE "+action+" ON UPDATE "+action)
	}
	children.draw(t, collation, definitions...)

	both := []*table{parents, children}
	all := []string{"insert", "ignore", "upsert", "update", "delete"}
	return world{
		parents: parents, children: children, groupSize: pick(t, "group size", 1, 4),
		written: both[:1+pick(t, "second table", 1, 1, 0)],
		ops:     pick(t, "operations", all, all, all[:1], all[:2], all[2:3], all[3:4], []string{"insert", "update"}, all[2:]),
	}
}

func (tb *table) draw(t *rapid.T, collation string, definitions ...string) {
	tb.uniqueCode = oneIn(t, 2, "second unique key")
	n := pick(t, "n", "INT NOT NULL DEFAULT 2", "INT", "TINYINT UNSIGNED NOT NULL DEFAULT 0")
	tb.unsigned = strings.Contains(n, "UNSIGNED")
	definitions = append(definitions,
		"code VARCHAR(4)", "version INT", "price DECIMAL(3,1) DEFAULT 0.5",
		"label VARCHAR(4) "+pick(t, "label", "DEFAULT 'x'", "NOT NULL DEFAULT 'x'", "NOT NULL"),
		"n "+n,
		"CHECK ("+pick(t, "check", "n < 1000", "n >= 0", "n BETWEEN 0 AND 5", "n <> 3", "n + version < 8")+")",
		"PRIMARY KEY ("+strings.Join(tb.primary, ", ")+")")
	if tb.uniqueCode {
		definitions = append(definitions, "UNIQUE KEY (code)")
	}
	tb.ddl = []string{fmt.Sprintf("CREATE TABLE %s (%s) CHARSET utf8mb4 COLLATE %s", tb.name, strings.Join(definitions, ", "), collation)}

	tb.values["code"] = append(slices.Clone(tb.values["code"]), "null")
	tb.values["version"] = []string{"1", "2", "3", "4", "null"}
	tb.values["price"] = []string{"1.5", "0.25", "99.9", "null"}
	tb.values["label"] = []string{`"x"`, `"X"`, `"y"`, `""`}
	tb.values["n"] = []string{"1", "2", "0", "3", "6", "-1"}
	for _, column := range []string{"id", "part", "parent", "code", "version", "price", "label", "n"} {
		if tb.values[column] != nil {
			tb.columns = append(tb.columns, column)
		}
	}

	if oneIn(t, 2, "one shape") {
		tb.shape = pick(t, "shape", []string{"code"}, []string{"n"}, []string{"id", "parent"}, []string{"code", "n", "label"})
	}
	tb.conditions = pick(t, "conditions", nil, []string{"version"}, []string{"label", "version", "code"})
	if tb.values["parent"] != nil && tb.conditions != nil {
		tb.conditions = append(tb.conditions, "parent")
	}

	for i := range pick(t, "stored rows", len(tb.values["id"]), 3, 0) {
		row := cells{{"id", tb.values["id"][i]}, {"code", tb.values["code"][i]}, {"label", `"x"`}, {"n", "2"}}
		if tb.values["part"] != nil {
			row = append(row, cell{"part", `"a"`})
		}
		if tb.values["parent"] != nil {
			row = append(row, cell{"parent", tb.values["parent"][i]})
		}
		tb.ddl = append(tb.ddl, "INSERT IGNORE INTO "+tb.name+" SET "+strings.Join(row.format("%s = %s"), ", "))
	}

	// The digest depends on every write and on their order.
	const digest = "UPDATE trail SET writes = writes + 1, digest = CRC32(CONCAT_WS(',', digest, %[1]s.id, %[1]s.n))"
	triggers := [][2]string{
		{"BEFORE INSERT", "SET NEW.n = NEW.n + 1"},
		{"BEFORE INSERT", "SET NEW.version = (SELECT writes % 4 FROM trail)"},
		{"AFTER INSERT", fmt.Sprintf(digest, "NEW")},
		{"BEFORE UPDATE", "SET NEW.version = COALESCE(OLD.version, 0) % 4 + 1"},
		{"BEFORE UPDATE", "IF NEW.n = 4 THEN SIGNAL SQLSTATE '45000'; END IF"},
		{"AFTER UPDATE", fmt.Sprintf(digest, "NEW")},
		{"AFTER DELETE", fmt.Sprintf(digest, "OLD")},
	}
	if tb.name == "parents" {
		const touch = "UPDATE children SET version = COALESCE(version, 0) % 3 + 1"
		triggers = append([][2]string{{"AFTER UPDATE", touch}, {"AFTER INSERT", touch}}, triggers...)
	}
	for i := range pick(t, "triggers", 0, 0, 0, 1, 4) {
		trigger := pick(t, "trigger", triggers...)
		tb.ddl = append(tb.ddl, fmt.Sprintf("CREATE TRIGGER %[1]s_%d %s ON %[1]s FOR EACH ROW %[4]s", tb.name, i, trigger[0], trigger[1]))
	}
}

func (w world) setup() []string {
	return slices.Concat([]string{
		"DROP TABLE IF EXISTS children, parents",
		"CREATE TABLE IF NOT EXISTS trail (id INT PRIMARY KEY, writes INT NOT NULL, digest BIGINT NOT NULL)",
		"REPLACE INTO trail VALUES (1, 0, 0)",
	}, w.parents.ddl, w.children.ddl)
}
