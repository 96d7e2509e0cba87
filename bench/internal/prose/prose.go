// Package prose generates the documents and the queries of the text suite.
package prose

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	vocabulary = 200_000
	// Lucene rounds lengths from 40 words on, after which its scores could not be compared.
	shortest, longest = 10, 39
)

// word spells the word of a rank, from 1. Common words are short.
func word(rank int) string {
	const consonants, vowels = "bcdfghklmnprstvz", "aeiou"
	var w []byte
	for ; rank > 0; rank /= len(consonants) * len(vowels) {
		w = append(w, consonants[rank%len(consonants)], vowels[rank/len(consonants)%len(vowels)])
	}
	return string(w)
}

// Between returns a word whose rank is in a range, with a chance in inverse proportion to it, as Zipf's law has it.
func Between(rng *rand.Rand, lo, hi float64) string {
	return word(int(lo * math.Pow(hi/lo, rng.Float64())))
}

// document returns the words of one document. One in eight repeats an earlier one, as the subject of a text does.
func document(seed uint64, n int) []string {
	rng := rand.New(rand.NewPCG(seed, uint64(n)))
	words := make([]string, shortest+rng.IntN(longest-shortest+1))
	for i := range words {
		if words[i] = Between(rng, 1, vocabulary); i > 0 && rng.IntN(8) == 0 {
			words[i] = words[rng.IntN(i)]
		}
	}
	return words
}

// Suite writes the documents, unless an earlier run did.
func Suite(dir string, docs int, seed uint64) (*suite.Suite, error) {
	key := fmt.Sprintf("text-%d-%d", docs, seed)
	path := filepath.Join(dir, key, "prose.json")
	s := &suite.Suite{Key: key, Tables: []suite.Table{{Name: "prose", File: path, Docs: docs}}}
	if _, err := os.Stat(path); err == nil {
		return s, nil
	} else if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(path + ".partial")
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriter(file)
	for n := range docs {
		_, _ = fmt.Fprintf(out, "{\"n\":%d,\"body\":\"%s.\"}\n", n, strings.Join(document(seed, n), " ")) // Flush reports any error.
	}
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		return nil, err
	}
	return s, os.Rename(file.Name(), path)
}

// Query is one search, for both engines. A ranked one gives ten numbers of documents with their scores, and any other a count.
type Query struct{ SQL, JSON string }

// Class is many queries of one shape.
type Class struct {
	Name    string
	Ranked  bool
	Queries []Query
}

// Classes returns n queries of each shape.
func Classes(docs, n int, seed uint64) []Class {
	rng := rand.New(rand.NewPCG(seed, math.MaxUint64))
	words := func(count int, rarest float64) func() string {
		return func() string {
			var all []string
			for len(all) < count {
				if w := Between(rng, 10, rarest); !strings.Contains(strings.Join(all, " "), w) {
					all = append(all, w)
				}
			}
			return strings.Join(all, " ")
		}
	}
	adjacent := func() string {
		return strings.Join(document(seed, rng.IntN(docs))[rng.IntN(shortest-1):][:2], " ")
	}
	const all, some = `{"match":{"body":{"query":%q,"operator":"and"}}}`, `{"match":{"body":%q}}`
	var classes []Class
	for _, shape := range []struct {
		name      string
		ranked    bool
		sql, json string
		text      func() string
	}{
		{"term, count", false, "'%s')", some, words(1, 10_000)},
		{"AND of two, count", false, "'%s')", all, words(2, 1000)},
		{"phrase of two, count", false, `'"%s"')`, `{"match_phrase":{"body":%q}}`, adjacent},
		{"term, top 10", true, "'%s')", some, words(1, 10_000)},
		{"AND of two, top 10", true, "'%s')", all, words(2, 1000)},
		{"OR of three, top 10", true, "'%s') OPTION(match_all = false)", some, words(3, 10_000)},
	} {
		c := Class{Name: shape.name, Ranked: shape.ranked}
		sql, json := "SELECT COUNT(*) AS n FROM prose WHERE TEXT_MATCH(body, %s", `{"size":0,"track_total_hits":true,"query":%s}`
		if c.Ranked {
			sql = "SELECT n, SCORE() AS score FROM prose WHERE TEXT_MATCH(body, %s ORDER BY score DESC LIMIT 10"
			json = `{"size":10,"track_total_hits":false,"_source":false,"stored_fields":"_none_","docvalue_fields":["n"],"query":%s}`
		}
		for range n {
			text := shape.text()
			c.Queries = append(c.Queries, Query{fmt.Sprintf(sql, fmt.Sprintf(shape.sql, text)), fmt.Sprintf(json, fmt.Sprintf(shape.json, text))})
		}
		classes = append(classes, c)
	}
	return classes
}
