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

// FaultError is a refusal that is the fault of some row of a statement. The
// transaction goes on. A statement that writes one row has then had no effect.
type FaultError struct {
	Reason string
	// Parent is the table in which a foreign key found no row.
	Parent string
	// WrongKey reports a clash on a unique key, or an update that found no row.
	WrongKey bool
	// NoPartition reports that the table has no partition for the row yet.
	NoPartition bool

	table *schema.Table
	// key and value are those of a clash.
	key, value string
}

func (f *FaultError) Error() string { return f.Reason }

// rowErrors are those that only a row can cause, besides the SQLSTATE classes for that:
// 22 (data) and 23 (constraints). Any other error holds the queue.
var rowErrors = []uint16{
	1118, 1265, 1300, 1366, 1411, // values
	3008,                               // a cascade that goes too deep
	1267, 1270, 1271, 1977, 3854, 3988, // text that a column's character set lacks
	3643, 3751, 3752, 3903, 3904, 3905, 3906, 3907, // geometry, and indexes on expressions
}

func isRowError(e *mysql.MySQLError) bool {
	class := string(e.SQLState[:2])
	return class == "22" || class == "23" && e.Number != errAmbiguousColumn || slices.Contains(rowErrors, e.Number) ||
		// MariaDB's, whose numbers mean other things on MySQL.
		e.Number >= 4035 && e.Number <= 4044 && strings.Contains(e.Message, "JSON") ||
		e.Number == 1296 && strings.HasPrefix(e.Message, "Got error 193 ")
}

// largestIDs are the last values of the integer types that a table can outgrow.
var largestIDs = []string{"127", "255", "32767", "65535", "8388607", "16777215", "2147483647", "4294967295"}

var (
	// quoted matches from the first quote on, as a value can hold quotes itself. Without it,
	// equal faults have equal reasons.
	quoted = regexp.MustCompile(`(?s)['"].*`)

	keyName        = regexp.MustCompile(`for key '([^']*)'$`)
	keyValue       = regexp.MustCompile(`^Duplicate entry '(\d+)'`)
	columnName     = regexp.MustCompile("for column (?:`[^`]*`\\.)*['`]([^'`]*)['`] at row \\d+$")
	constraintName = regexp.MustCompile("(?i)constraint ['`]([^'`]+)['`]")
)

// blame returns a *FaultError if a statement on a user's table failed for one of its rows.
func blame(t *schema.Table, err error) error {
	if errors.Is(err, errValueTooLarge) {
		return &FaultError{Reason: t.Name + ": " + err.Error()}
	}
	if errors.Is(err, errRowMissing) {
		return &FaultError{Reason: plan.Missing(t.Name), WrongKey: true}
	}
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return failed("write "+t.Name, err)
	}
	f, constraint := &FaultError{table: t}, find(constraintName, e.Message)
	switch n := e.Number; {
	case n == errSignal || n == 1643 || string(e.SQLState[:2]) == "45": // a trigger can choose any number
		f.Reason = t.Name + ": refused by a trigger: " + e.Message
	case n == errDuplicate || n == 1586:
		f.key, f.value = strings.TrimPrefix(find(keyName, e.Message), t.Name+"."), find(keyValue, e.Message)
		f.Reason, f.WrongKey = plan.Duplicate(t.Name, f.key), true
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
	case n == errNotNull || n == errNoDefault: // these quote only the column
		f.Reason = t.Name + ": " + e.Message
	case isRowError(e):
		f.Reason = fmt.Sprintf("%s: %s (error %d)", t.Name, strings.TrimSpace(quoted.ReplaceAllString(e.Message, "…")), n)
		if c := t.Column(find(columnName, e.Message)); c != nil {
			f.Reason = t.Name + "." + c.Name + strings.TrimPrefix(f.Reason, t.Name)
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

// Exhausted returns an error if this one row's duplicate is an id that the server generated,
// which makes it no fault of the row. MySQL hands out a column's last id again and again.
func (f *FaultError) Exhausted(r *entry.Row) error {
	t := f.table
	if f.key == "" {
		return nil
	}
	own := r.Op < entry.Update && slices.ContainsFunc(t.Keys, func(key *schema.Key) bool {
		c := t.Columns[key.Columns[0]]
		return key.Name == f.key && plan.Generates(entry.Cell{Column: c, Value: r.Cells.Get(c.Index)})
	})
	last := slices.Contains(largestIDs, f.value)
	// With triggers the key may be that of any table which they write.
	given := slices.ContainsFunc(r.Cells, func(c entry.Cell) bool { return c.Value.Text == f.value })
	if own && (last || !t.Triggers) || t.Triggers && last && !given && strings.HasSuffix(f.key, "PRIMARY") {
		return exhausted(t)
	}
	return nil
}

func exhausted(t *schema.Table) error {
	return &Error{text: "mysql: write " + t.Name + ": AUTO_INCREMENT ids are exhausted: widen the column"}
}
