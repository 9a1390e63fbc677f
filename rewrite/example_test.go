package rewrite_test

import (
	"fmt"

	"github.com/catproxy/catproxy/rewrite"
)

func Example() {
	sql := []byte("/* job 7 */ select 1 from pg_tables where tablename = $1;")

	// The scanner is cheap enough for every statement, and the parser is not.
	var scanner rewrite.Scanner
	if !scanner.Scan(sql, nil).Has(rewrite.MentionsCatalog) {
		return
	}
	text, _ := rewrite.Normalize(nil, sql)
	plan := rewrite.Parse(string(text))
	if plan.Refusal != "" {
		fmt.Println("not a catalog read:", plan.Refusal)
		return
	}

	// The statement can be run over a cheaper relation, or for every table at once.
	fmt.Println(plan.Substitute(func(rewrite.Source) string { return "select name as tablename from names" }))
	listing, _, err := plan.Listing()
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(listing)
	// Output:
	// select 1 from (select name as tablename from names) AS pg_tables where tablename = $1
	// SELECT 1, tablename AS catproxy_key0 FROM pg_tables
}
