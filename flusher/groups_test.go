package flusher_test

import (
	"testing"

	"github.com/headpond/headpond/flusher"
	"github.com/headpond/headpond/internal/e2e/testshop"
	"github.com/headpond/headpond/internal/testenv"
)

const orderWithItems = `{"@rows":[{"id":#},{"@table":"items","order_id":#,"line":1,"qty":1},` +
	`{"@table":"items","order_id":#,"line":2,"qty":1},{"@table":"items","order_id":#,"line":3,"qty":1}]}`

func TestChildWaitsForItsParentInAnotherQueue(t *testing.T) {
	t.Parallel()
	s := newShop(t, testshop.Orders, testshop.Items)
	s.Push("orders", each(`{"id":#}`, 1, 50_001)...)
	orphan := letter{Entry: `{"order_id":99999,"line":1,"qty":1}`, Reason: "items"}
	s.Push("items", append(each(`{"order_id":50001,"line":#,"qty":1}`, 1, 3), orphan.Entry)...)
	s.drain()
	s.Want("SELECT order_id, line FROM items ORDER BY line", "50001|1", "50001|2", "50001|3")
	s.WantDead(orphan)
}

func TestChildWaitsForAPausedParent(t *testing.T) {
	t.Parallel()
	s := newShop(t, testshop.Orders, testshop.Items)
	s.Push("orders", `{"id":1}`)
	s.Must(s.inspector().Pause(t.Context(), "orders"))
	s.Push("items", `{"order_id":1,"line":1,"qty":1}`)
	s.start()
	testenv.Eventually(t, "items to wait for orders", func() bool { return s.State("items").Waits != "" })
	s.Must(s.inspector().Resume(t.Context(), "orders"))
	s.WaitSettled("orders", "items")
	s.Want("SELECT * FROM items", "1|1|1")
	s.WantDead()
}

func TestQueuesThatWaitForEachOtherFinish(t *testing.T) {
	t.Parallel()
	s := newShop(t,
		`CREATE TABLE teams (id INT PRIMARY KEY, captain INT)`,
		`CREATE TABLE players (id INT PRIMARY KEY, team INT, FOREIGN KEY (team) REFERENCES teams (id))`,
		`ALTER TABLE teams ADD FOREIGN KEY (captain) REFERENCES players (id)`)
	s.config.BatchSize = 1
	s.Push("teams", `{"id":1,"captain":404}`, `{"id":2}`)
	s.Push("players", `{"id":1,"team":404}`, `{"id":2}`)
	s.drain()
	s.WantCounts("teams", 1, 0, 1)
	s.WantCounts("players", 1, 0, 1)
}

func TestReaderSeesWholeGroupsInOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t, testshop.Orders, testshop.Items)
	s.config.Settings = flusher.Settings{BatchSize: 2, Writers: 4}
	const orders = 200
	s.Push("orders", each(orderWithItems, 1, orders)...)
	s.start()
	for seen := 0; seen < orders; {
		var last, items int
		s.Must(s.QueryRowContext(s.within(), "SELECT COUNT(*), COALESCE(MAX(id), 0), (SELECT COUNT(*) FROM items) FROM orders").Scan(&seen, &last, &items))
		if last != seen || items != 3*seen {
			t.Fatalf("a reader saw %d orders, up to id %d, and %d items", seen, last, items)
		}
	}
}

func TestOneBadRowMakesItsGroupOneDeadLetter(t *testing.T) {
	t.Parallel()
	rows := map[string]string{
		"a check":         `"line":3,"qty":0`,
		"a duplicate key": `"line":1,"qty":1`,
	}
	for name, row := range rows {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, testshop.Orders, testshop.Items)
			s.config.BatchSize = 2
			bad := letter{Reason: "items", Entry: `{"@rows":[{"id":2},{"@table":"items","order_id":2,"line":1,"qty":1},` +
				`{"@table":"items","order_id":2,"line":2,"qty":1},{"@table":"items","order_id":2,` + row + `}]}`}
			s.Push("orders", each(orderWithItems, 1, 1)[0], bad.Entry, each(orderWithItems, 3, 3)[0])
			s.drain()
			s.Want("SELECT id FROM orders ORDER BY id", "1", "3")
			s.Want("SELECT order_id, COUNT(*) FROM items GROUP BY order_id ORDER BY order_id", "1|3", "3|3")
			s.WantDead(bad)
		})
	}
}
