package flusher_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pgregory.net/rapid"
)

// A cell's value is a literal that reads the same in JSON and in SQL: 1, "a" or null.
type (
	cell  struct{ column, value string }
	cells []cell
)

func (cs cells) format(format string) []string {
	out := make([]string, len(cs))
	for i, c := range cs {
		out[i] = fmt.Sprintf(format, c.column, c.value)
	}
	return out
}

func (cs cells) get(column string) string {
	if i := slices.IndexFunc(cs, func(c cell) bool { return c.column == column }); i >= 0 {
		return cs[i].value
	}
	return ""
}

// change is an entry, and write one of its rows.
type change struct {
	id     int // 0 for none
	writes []write
}

type write struct {
	table               *table
	op, newer           string
	key, set, add, cond cells
}

// GoString is the entry's JSON, which is also how rapid shows it.
func (c change) GoString() string {
	var fields, rows []string
	if c.id != 0 {
		fields = append(fields, fmt.Sprintf(`"@id":"id-%d"`, c.id))
	}
	for _, w := range c.writes {
		rows = append(rows, w.fields())
	}
	if len(rows) > 1 {
		rows = []string{`"@rows":[{` + strings.Join(rows, "},{") + "}]"}
	}
	return "{" + strings.Join(append(fields, rows[0]), ",") + "}"
}

func (w write) fields() string {
	object := func(cs cells) string { return strings.Join(cs.format("%q:%s"), ",") }
	text := fmt.Sprintf(`"@table":%q,"@op":%q,%s`, w.table.name, w.op, object(slices.Concat(w.key, w.set)))
	if w.key.get("code") != "" {
		text += `,"@key":["code"]`
	}
	if w.add != nil {
		text += `,"@add":{` + object(w.add) + "}"
	}
	if w.cond != nil {
		text += `,"@if":{` + object(w.cond) + "}"
	}
	if w.newer != "" {
		text += fmt.Sprintf(`,"@newer":%q`, w.newer)
	}
	return text
}

type table struct {
	name       string
	ddl        []string
	primary    []string
	uniqueCode bool
	// values are what each column may be given. They are few, so that entries collide.
	values  map[string][]string
	columns []string
	// orphan is a parent that never exists.
	orphan string
	// unsigned reports that n cannot be given -1.
	unsigned bool
}

// world is two tables, and the operations that entries use on them.
type world struct {
	parents, children *table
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

	all := []string{"insert", "ignore", "upsert", "update", "delete"}
	return world{
		parents: parents, children: children, groupSize: pick(t, "group size", 1, 4),
		ops: pick(t, "operations", all, all, all[:1], all[:2], all[2:3], all[3:4], []string{"insert", "update"}, all[2:]),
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

	for i := range pick(t, "stored rows", 0, 3, len(tb.values["id"])) {
		row := cells{{"id", tb.values["id"][i]}, {"code", tb.values["code"][i]}, {"label", `"x"`}, {"n", "2"}}
		if tb.values["part"] != nil {
			row = append(row, cell{"part", `"a"`})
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
	for i := range pick(t, "triggers", 0, 0, 0, 0, 1, 3) {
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

func (w world) changes() *rapid.Generator[change] {
	return rapid.Custom(func(t *rapid.T) change {
		var c change
		if oneIn(t, 5, "has an id") {
			c.id = rapid.IntRange(1, 30).Draw(t, "id")
		}
		conditional := false
		for range rapid.IntRange(1, w.groupSize).Draw(t, "rows") {
			row := pick(t, "table", w.parents, w.children).write(t, pick(t, "op", w.ops...), conditional)
			conditional = conditional || row.cond != nil || row.newer != ""
			c.writes = append(c.writes, row)
		}
		return c
	})
}

// write draws a row. Headpond may refuse what the schema rules out before it looks at any
// condition, so a row that a condition may skip is drawn without such faults.
func (tb *table) write(t *rapid.T, op string, afterCondition bool) write {
	w := write{table: tb, op: op}
	value := func(column string) cell { return cell{column, pick(t, column, tb.values[column]...)} }
	if op != "insert" && tb.uniqueCode && oneIn(t, 4, "by code") {
		codes := tb.values["code"]
		w.key = cells{{"code", pick(t, "code", codes[:len(codes)-1]...)}}
	} else {
		for _, column := range tb.primary {
			w.key = append(w.key, value(column))
		}
	}

	inserts, sound := op == "insert" || op == "ignore", op == "insert" && afterCondition
	for _, column := range tb.columns {
		switch {
		case op == "delete" || w.key.get(column) != "":
		case sound && (column == "n" || column == "label"):
			w.set = append(w.set, cell{column, tb.values[column][0]})
		case !inserts && (column == "n" || column == "price") && oneIn(t, 2, "add"):
			deltas := map[string][]string{"n": {"-1", "1", "-3", "2", "0"}, "price": {"0.25", "-0.25", "0.04", "60"}}
			w.add = append(w.add, cell{column, pick(t, "delta", deltas[column]...)})
		case oneIn(t, 3, "given") || inserts && column == "label" && !oneIn(t, 8, "left out"):
			w.set = append(w.set, value(column))
		}
	}
	if op != "delete" && !inserts && w.set == nil && w.add == nil {
		w.set = cells{value("label")}
	}
	if !inserts {
		w.drawConditions(t)
	}
	return w
}

func (w *write) drawConditions(t *rapid.T) {
	if oneIn(t, 4, "if") {
		column := pick(t, "condition", "label", "version", "code")
		w.cond = cells{{column, pick(t, column, w.table.values[column]...)}}
	}
	if oneIn(t, 6, "newer") {
		w.newer = "version"
		w.set = slices.DeleteFunc(w.set, func(c cell) bool { return c.column == w.newer })
		w.set = append(w.set, cell{w.newer, strconv.Itoa(rapid.IntRange(0, 5).Draw(t, "version"))})
	}
}
