package flusher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headpond/headpond/internal/store"
)

// ErrNoDeadLetter means that no dead letter has the id: it may have been replayed or deleted.
var ErrNoDeadLetter = errors.New("no such dead letter")

const (
	defaultPageSize = 100
	deleteStep      = 500
)

// DeadLetter is an entry that was refused.
type DeadLetter struct {
	ID int64 `json:"id"`
	// Queue is the queue's name, without a shard.
	Queue string `json:"queue"`
	// EntryID is the entry's "@id", if it has one.
	EntryID string `json:"entry_id,omitempty"`
	// Entry is the bytes as pushed, which need be neither JSON nor UTF-8. In a list it
	// is cut to 4 KiB, and is then shorter than Size.
	Entry     string    `json:"entry"`
	Size      int64     `json:"size"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"created_at"`
}

// DeadReason is the dead letters of one queue that have one reason.
type DeadReason struct {
	Queue  string    `json:"queue"`
	Reason string    `json:"reason"`
	Count  int64     `json:"count"`
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
}

// Filter selects the dead letters that meet all of its fields. The zero Filter selects all.
type Filter struct {
	IDs []int64
	// UpTo is the highest id. It keeps out letters that came after a selection was shown.
	UpTo int64
	// Queue is a queue's name, or the key of an existing list.
	Queue string
	// Reason is a part of the reason, in any letter case, or with ExactReason all of it.
	Reason      string
	ExactReason bool
	// Text is a part of the entry, byte for byte.
	Text string
	// Since is inclusive and Until is not.
	Since, Until time.Time
}

// Page is a part of a list of dead letters.
type Page struct {
	// After is the last ID of the page before, or 0 for the first page.
	After int64
	// Limit is the most letters on the page: by default 100.
	Limit int
	// NewestFirst reverses the original order.
	NewestFirst bool
}

func (i *Inspector) letters(f Filter) (*store.Selection, error) {
	if i.store == nil {
		return nil, errNoMySQL
	}
	return i.store.SelectLetters(i.prefix, store.LetterFilter(f)), nil
}

// DeadLetters returns one page of dead letters.
func (i *Inspector) DeadLetters(ctx context.Context, f Filter, p Page) ([]DeadLetter, error) {
	letters, err := i.letters(f)
	if err != nil {
		return nil, err
	}
	found, err := letters.List(ctx, p.After, cmp.Or(max(p.Limit, 0), defaultPageSize), p.NewestFirst)
	page := make([]DeadLetter, len(found))
	for n, letter := range found {
		page[n] = DeadLetter(letter)
	}
	return page, err
}

// DeadLetter returns one dead letter with the whole of its entry, or ErrNoDeadLetter.
func (i *Inspector) DeadLetter(ctx context.Context, id int64) (DeadLetter, error) {
	found, err := i.DeadLetters(ctx, Filter{IDs: []int64{id}}, Page{})
	if err != nil {
		return DeadLetter{}, err
	}
	if len(found) == 0 {
		return DeadLetter{}, fmt.Errorf("%w: %d", ErrNoDeadLetter, id)
	}
	letter := found[0]
	if int64(len(letter.Entry)) < letter.Size {
		letter.Entry, err = i.store.DeadEntry(ctx, id)
	}
	return letter, err
}

// CountDead returns the number of dead letters.
func (i *Inspector) CountDead(ctx context.Context, f Filter) (int64, error) {
	letters, err := i.letters(f)
	if err != nil {
		return 0, err
	}
	return letters.Count(ctx)
}

// DeadReasons groups dead letters by queue and reason, and returns the 200 largest
// groups, the largest first.
func (i *Inspector) DeadReasons(ctx context.Context, f Filter) ([]DeadReason, error) {
	letters, err := i.letters(f)
	if err != nil {
		return nil, err
	}
	found, err := letters.Reasons(ctx)
	reasons := make([]DeadReason, len(found))
	for n, reason := range found {
		reasons[n] = DeadReason(reason)
	}
	return reasons, err
}

// DeleteDead discards dead letters for good, a few hundred to a transaction. It returns
// how many it deleted, also with an error.
func (i *Inspector) DeleteDead(ctx context.Context, f Filter) (int64, error) {
	ids, err := i.deadIDs(ctx, f)
	if err != nil {
		return 0, err
	}
	if err := i.store.CheckFormat(ctx); err != nil {
		return 0, err
	}
	var deleted int64
	for step := range slices.Chunk(ids, deleteStep) {
		n, err := i.store.DeleteLetters(ctx, step)
		if deleted += n; err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

// deadIDs returns the ids of dead letters in their original order.
func (i *Inspector) deadIDs(ctx context.Context, f Filter) ([]int64, error) {
	letters, err := i.letters(f)
	if err != nil {
		return nil, err
	}
	return letters.IDs(ctx)
}
