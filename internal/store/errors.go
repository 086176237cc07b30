package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/go-sql-driver/mysql"
)

const (
	errNotNull         = 1048
	errNoDefault       = 1364
	errAmbiguousColumn = 1052
	errDuplicate       = 1062
	errNoSuchTable     = 1146
	errLockTimeout     = 1205
	errDeadlock        = 1213
	errNoSavepoint     = 1305
	errNoParent        = 1452
	errTooManyPrepared = 1461
	errSignal          = 1644
)

// Cause sorts failures for metrics and for the decision to retry.
type Cause string

// The causes.
const (
	Deadlock    Cause = "deadlock"
	LockTimeout Cause = "lock_timeout"
	// Unavailable is a server that cannot be reached, is starting, full or read-only.
	Unavailable Cause = "mysql_unavailable"
	// Denied is a wrong login or database, or a missing grant or table.
	Denied Cause = "mysql_denied"
	Other  Cause = "mysql_error"
)

var (
	unavailable = []uint16{1021, 1037, 1040, 1041, 1047, 1053, 1114, 1135, 1158, 1159, 1160, 1161, 1180, 1203, 1226,
		1290, 1297, 1317, 1792, 1836, 1927, 2002, 2003, 2006, 2013, 3032, 3100, 4031}
	// A server that drops a session sends a packet unasked, which throws the driver out of step.
	lostConnection = []error{mysql.ErrInvalidConn, mysql.ErrBusyBuffer, mysql.ErrPktSync, mysql.ErrPktSyncMul, mysql.ErrMalformPkt,
		driver.ErrBadConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded}
	// advice is for the errors that mean Denied.
	advice = map[uint16]string{
		1044: "grant the account access to the database",
		1045: "check the user and password in the DSN",
		1049: "create the database, or correct its name in the DSN",
		1130: "let the account connect from this host",
		1142: "grant it to the account",
		1143: "grant it to the account",
		1146: "create the table",
		1227: "grant it to the account",
		1698: "check the user and password in the DSN",
	}
	// namesOnly are further errors whose text quotes no value.
	namesOnly = []uint16{1030, 1034, 1054, 1153, 1197, errLockTimeout, 1206, errDeadlock, errNoSavepoint, 1356, 1370, 1412, 1442, 1449, 1615, 1906, 3105}
)

// CauseOf returns the cause of an error from MySQL or the way to it.
func CauseOf(err error) Cause {
	n := number(err)
	_, network := errors.AsType[net.Error](err)
	switch {
	case n == errDeadlock || n == 1020:
		return Deadlock
	case n == errLockTimeout:
		return LockTimeout
	case advice[n] != "":
		return Denied
	case network || slices.Contains(unavailable, n) || slices.ContainsFunc(lostConnection, func(lost error) bool { return errors.Is(err, lost) }):
		return Unavailable
	}
	return Other
}

// number returns the server's error number, or 0.
func number(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

// Error is a failure of MySQL. Its text holds no row value.
type Error struct {
	text  string
	cause error
}

func (e *Error) Error() string { return e.text }
func (e *Error) Unwrap() error { return e.cause }

// failed says what was being done, and what to do about it. It passes nil through.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	if explained, ok := errors.AsType[*Error](err); ok {
		return explained
	}
	text := err.Error()
	if e, ok := err.(*mysql.MySQLError); ok { //nolint:errorlint // one that is wrapped has been explained
		text = fmt.Sprintf("%s (error %d)", withoutValues(e), e.Number)
		if advice[e.Number] != "" {
			text += ": " + advice[e.Number]
		}
	} else if errors.Is(err, driver.ErrBadConn) {
		text = "the connection was lost, or the server is read-only"
	} else if errors.Is(err, mysql.ErrInvalidConn) {
		text = "the connection was lost or timed out"
	}
	return &Error{text: "mysql: " + doing + ": " + text, cause: err}
}

// withoutValues returns the server's message only if it is known to quote no value.
func withoutValues(e *mysql.MySQLError) string {
	switch {
	case advice[e.Number] != "" || slices.Contains(unavailable, e.Number) || slices.Contains(namesOnly, e.Number):
		return e.Message
	case e.Number == errDuplicate:
		return "duplicate key"
	}
	return fmt.Sprintf("refused with SQLSTATE %s, whose text may quote a row: look the number up with perror", e.SQLState[:])
}
