// Package bench measures what the exporter costs on a real node, beside its peers and in
// the same run. It is built with the tag "bench", and run by "make bench". It prints
// tables, in which a missed target is marked and fails nothing.
package bench
