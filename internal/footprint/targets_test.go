package footprint

import (
	"strings"
	"testing"
)

func TestTargets(t *testing.T) {
	const wide = "everything"
	for sql, want := range map[string]string{
		"select 1; insert into t values (1)":                          "",
		"CREATE TABLE IF NOT EXISTS App.Orders (i int)":               "App.Orders",
		`create or replace temp view "a""b" as select 1`:              `.a"b`,
		`/* dbt */ create table "ducklake"."s"."t" as (select 1)`:     "s.t",
		"drop table if exists a, s.b cascade":                         ".a s.b",
		"alter table if exists only s.a add column b int":             "s.a",
		"alter table s.a rename column b to c":                        "s.a",
		"alter view s.a rename to b":                                  "s.a s.b",
		"begin; drop view a; alter table b rename to a; commit":       ".a .b .a",
		"create schema if not exists s":                               "s.",
		"drop schema ducklake.s, t cascade":                           "s.* t.*",
		"truncate table a":                                            ".a",
		"alter table a set schema b":                                  wide,
		"create schema s create table t (i int)":                      wide,
		"create macro m() as 1":                                       wide,
		"comment on table a is 'b'":                                   wide,
		"create table memory.a (i int)":                               wide,
		`create table U&"\0061" (i int)`:                              wide,
		"create table 'a' (i int)":                                    wide,
		"create table s.'a' (i int)":                                  wide,
		"create table a as from ducklake_add_data_files('l','t','f')": wide,
		"select 1 into a":                                             wide,
		"drop table a; call f()":                                      wide,
		`drop table "a`:                                               wide,
	} {
		targets, known := Targets(sql)
		var got []string
		for _, target := range targets {
			got = append(got, target.Schema+"."+target.Table+map[bool]string{true: "*"}[target.Contents])
		}
		if !known {
			got = []string{wide}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}
