package schema

import (
	"slices"
	"strings"
)

// token is a piece of SQL that a server printed.
type token struct {
	kind tokenKind
	// text has its quotes and escapes removed.
	text string
	// inner is what stands between a group's parentheses.
	inner tokens
}

type tokens []token

type tokenKind uint8

const (
	wordToken tokenKind = iota // a keyword, or an identifier without quotes
	nameToken                  // a quoted identifier
	stringToken
	numberToken
	symbolToken
	groupToken
)

// tokenize splits SQL as the servers print it, not all SQL that they accept.
// The only comments there are versioned ones, whose words count.
func tokenize(sql string) tokens {
	all, _ := tokenizeGroup(sql)
	return all
}

// tokenizeGroup reads up to and including an unmatched closing parenthesis.
func tokenizeGroup(s string) (group tokens, rest string) {
	for s != "" {
		var tok token
		switch b := s[0]; {
		case b <= ' ':
			s = s[1:]
			continue
		case b == ')':
			return group, s[1:]
		case b == '(':
			tok.kind = groupToken
			tok.inner, s = tokenizeGroup(s[1:])
		case b == '\'':
			tok.kind = stringToken
			tok.text, s = cutQuoted(s)
		case b == '`' || b == '"':
			tok.kind = nameToken
			tok.text, s = cutQuoted(s)
		case isWordByte(b):
			tok.text, s = cutWord(s)
			if _, ok := parseNumber(tok.text); ok {
				tok.kind = numberToken
			}
		default:
			size := max(1, len(s)-len(strings.TrimLeft(s, "<=>")))
			tok.kind, tok.text, s = symbolToken, s[:size], s[size:]
		}
		group = append(group, tok)
	}
	return group, ""
}

func isWordByte(b byte) bool {
	return isDigit(b) || b|0x20-'a' < 26 || b == '_' || b == '$' || b >= 0x80
}

// cutWord cuts off a word or a number, such as 1.5e-3.
func cutWord(s string) (word, rest string) {
	i := 1
	for i < len(s) && (isWordByte(s[i]) ||
		isDigit(s[0]) && (s[i] == '.' || s[i-1]|0x20 == 'e' && (s[i] == '-' || s[i] == '+'))) {
		i++
	}
	return s[:i], s[i:]
}

var escapes = map[byte]byte{'0': 0, 'b': '\b', 'n': '\n', 'r': '\r', 't': '\t', 'Z': 0x1A}

func cutQuoted(s string) (text, rest string) {
	quote := s[0]
	var b []byte
	for i := 1; i < len(s); i++ {
		c, more := s[i], i+1 < len(s)
		switch {
		case c == quote && more && s[i+1] == quote:
			i++
		case c == quote:
			return string(b), s[i+1:]
		case c == '\\' && quote == '\'' && more:
			i++
			c = s[i]
			if escaped, ok := escapes[c]; ok {
				c = escaped
			}
		}
		b = append(b, c)
	}
	return string(b), ""
}

// is reports whether the token is that keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.text, text)
}

// at returns the i'th token, or an empty word past the end.
func (ts tokens) at(i int) token {
	if i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// cut slices around the first keyword or symbol sep outside parentheses.
func (ts tokens) cut(sep string) (before, after tokens, found bool) {
	i := slices.IndexFunc(ts, func(t token) bool { return t.is(sep) })
	if i < 0 {
		return ts, nil, false
	}
	return ts[:i], ts[i+1:], true
}

func (ts tokens) has(keyword string) bool {
	_, _, found := ts.cut(keyword)
	return found
}

// list splits at the commas outside parentheses.
func (ts tokens) list() []tokens {
	var items []tokens
	for len(ts) > 0 {
		var item tokens
		item, ts, _ = ts.cut(",")
		items = append(items, item)
	}
	return items
}

// cutGroup returns what is in the first parentheses and what follows them.
func (ts tokens) cutGroup() (inner, after tokens) {
	for i, t := range ts {
		if t.kind == groupToken {
			return t.inner, ts[i+1:]
		}
	}
	return nil, nil
}

// unwrap removes parentheses around the whole.
func (ts tokens) unwrap() tokens {
	for len(ts) == 1 && ts[0].kind == groupToken {
		ts = ts[0].inner
	}
	return ts
}

// constant returns the number that the tokens are. MySQL prints -1 as -(1).
func (ts tokens) constant() (string, bool) {
	ts = ts.unwrap()
	switch {
	case ts.at(0).is("-"):
		text, ok := ts[1:].constant()
		if positive, negative := strings.CutPrefix(text, "-"); negative {
			return positive, ok
		}
		return "-" + text, ok
	case len(ts) != 1:
		return "", false
	case ts[0].is("TRUE"):
		return "1", true
	case ts[0].is("FALSE"):
		return "0", true
	}
	return ts[0].text, ts[0].kind == numberToken
}
