package schema_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	"github.com/headpond/headpond/schema"
)

// Load reads columns from a server. These two are written out to run without one.
func Example() {
	total := &schema.Column{Name: "total", Type: schema.Decimal, Precision: 6, Scale: 2}
	for _, given := range []string{"19.9", "1.005", "1e4", "abc"} {
		stored, err := total.Convert(schema.Value{Kind: schema.String, Text: given}, schema.Clock{})
		if err != nil {
			fmt.Printf("%s: %v\n", total.Name, err)
			continue
		}
		fmt.Println(stored.Arg())
	}

	created := &schema.Column{Name: "created", Type: schema.DateTime, Scale: 3}
	tokyo := schema.Clock{Zone: time.FixedZone("JST", 9*60*60)}
	stored, err := created.Convert(schema.Value{Kind: schema.String, Text: "2026-11-27T00:30:00.9999Z"}, tokyo)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stored.Arg())
	// Output:
	// 19.90
	// 1.01
	// total: out of range (at most 4 digits before the decimal point)
	// total: not a number
	// 2026-11-27 09:30:00.999
}

func ExampleLoad() {
	db, err := sql.Open("mysql", "app:pw@tcp(127.0.0.1:3306)/shop")
	if err != nil {
		log.Fatal(err)
	}
	orders, err := schema.Load(context.Background(), db, "orders")
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range orders.Columns {
		if c.Required {
			fmt.Println("every insert must give", c.Name)
		}
	}
}
