package store

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/headpond/headpond/internal/entry"
	"github.com/headpond/headpond/internal/plan"
	"github.com/headpond/headpond/schema"
)

// Fault is a refusal that is the fault of some row of a statement. The server has
// undone that statement alone, and the transaction goes on.
type Fault struct {
	Reason string
	// Parent is the table in which a foreign key found no row.
	Parent string
	// Duplicate reports a clash on a unique key.
	Duplicate bool
	// NoPartition reports that the table has no partition for the row yet.
	NoPartition bool

	table *schema.Table
	// generated is the AUTO_INCREMENT column, if the refusal is about that.
	generated *schema.Column
}

func (f *Fault) Error() string { return f.Reason }

// rowErrors are the further errors that only a row can cause. Any error that is not
// listed holds the queue.
var rowErrors = []uint16{
	1048, 1118, 1263, 1264, 1265, 1292, 1300, 1364, 1365, 1366, 1367, 1406, 1411, 1416, 1441, 1690, // values
	1216, 1217, 1761, 1762, 3008, // foreign keys and their cascades
	1267, 1270, 1271, 1977, 3854, 3988, // text that a column's character set lacks
	3140, 3141, 3156, 3157, 3643, 3751, 3752, 3903, 3904, 3905, 3906, 3907, // JSON, geometry and indexes on them
}

var (
	keyName        = regexp.MustCompile(`for key '([^']*)'$`)
	columnName     = regexp.MustCompile("(?:^Column|^Field|for column) (?:`[^`]*`\\.)*['`]([^'`]*)['`](?: at row \\d+| cannot be null| doesn't have.*)$")
	constraintName = regexp.MustCompile("(?i)constraint ['`]([^'`]+)['`]")
)

// blame returns a *Fault if a statement on a user's table failed for one of its rows.
func blame(t *schema.Table, err error) error {
	if errors.Is(err, errValueTooLarge) {
		return &Fault{Reason: t.Name + ": " + err.Error()}
	}
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return failed("write "+t.Name, err)
	}
	f, constraint := &Fault{table: t}, find(constraintName, e.Message)
	switch n := e.Number; {
	case n == errDuplicate || n == 1586:
		key := strings.TrimPrefix(find(keyName, e.Message), t.Name+".")
		f.Reason, f.Duplicate, f.generated = plan.Duplicate(t.Name, key), true, generatedIn(t, key)
	case n == errNoParent:
		f.Reason = fmt.Sprintf("%s: foreign key %q finds no parent row", t.Name, constraint)
		if i := slices.IndexFunc(t.ForeignKeys, func(fk schema.ForeignKey) bool { return fk.Name == constraint }); i >= 0 {
			f.Parent = t.ForeignKeys[i].Parent
		}
	case n == 1451:
		f.Reason = fmt.Sprintf("%s: other rows point at this one, by foreign key %q", t.Name, constraint)
	case n == 3819 || n == 4025 && strings.HasPrefix(e.Message, "CONSTRAINT"): // on MySQL, 4025 is something else
		f.Reason = fmt.Sprintf("%s: fails the check %q", t.Name, constraint)
	case n == 1526 || n == 1591:
		f.Reason, f.NoPartition = t.Name+": no partition takes the row", true
	case n == 167 || n == 1467:
		return exhausted(t)
	case n == errSignal:
		f.Reason = t.Name + ": refused by a trigger: " + e.Message
	case slices.Contains(rowErrors, n):
		f.Reason = fmt.Sprintf("%s: %s (error %d)", t.Name, strings.TrimSpace(quoted.ReplaceAllString(e.Message, "…")), n)
		if c := t.Column(find(columnName, e.Message)); c != nil {
			f.Reason = t.Name + "." + c.Name + strings.TrimPrefix(f.Reason, t.Name)
			if c.AutoIncrement {
				f.generated = c
			}
		}
	default:
		return failed("write "+t.Name, err)
	}
	return f
}

func find(pattern *regexp.Regexp, message string) string {
	if match := pattern.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return ""
}

func generatedIn(t *schema.Table, keyName string) *schema.Column {
	for _, key := range t.Keys {
		for _, column := range key.Columns {
			if c := t.Columns[column]; key.Name == keyName && c.AutoIncrement {
				return c
			}
		}
	}
	return nil
}

// Exhausted returns an error if the fault of this one row is about an id that the
// server generated, which makes it no fault of the row.
func (f *Fault) Exhausted(r *entry.Row) error {
	c := f.generated
	if c == nil || r.Op >= entry.Update || !plan.Generates(entry.Cell{Column: c, Value: r.Cells.Get(c.Index)}) {
		return nil
	}
	return exhausted(f.table)
}

func exhausted(t *schema.Table) error {
	return &Error{text: "mysql: write " + t.Name + ": its AUTO_INCREMENT ids are exhausted: widen the column"}
}
