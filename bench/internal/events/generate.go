package events

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"time"
)

const (
	// dataVersion is part of the file's name. Raise it whenever the generator's output changes.
	dataVersion = 1
	// A chunk has its own random stream, so the file does not depend on the number of cores.
	chunkDocs    = 10_000
	openSessions = 64
	day          = 24 * time.Hour
	period       = 90 * day
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// generateFile writes the events to path, which appears only when it is complete.
func generateFile(ctx context.Context, path string, docs int, seed uint64) error {
	file, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	// Syncing keeps the write-back of this file out of the first engine's load time.
	if err := errors.Join(generate(ctx, file, docs, seed), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

func generate(ctx context.Context, w io.Writer, docs int, seed uint64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chunks := make(chan chan []byte, runtime.GOMAXPROCS(0))
	go func() {
		defer close(chunks)
		for first := 0; first < docs; first += chunkDocs {
			chunk := make(chan []byte, 1)
			select {
			case chunks <- chunk:
				go func() { chunk <- generateChunk(first, docs, seed) }()
			case <-ctx.Done():
				return
			}
		}
	}()
	for chunk := range chunks {
		if _, err := w.Write(<-chunk); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// generator makes the events of one chunk. Populations grow with docs, so that a user, a page or
// a product has about as many events at any size.
type generator struct {
	*rand.Rand
	seed     uint64
	docs     int
	sessions [openSessions]session
	out      []byte
}

// session is a visit by one user, whose events are interleaved with those of other visits.
type session struct {
	left     int    // Events still to come.
	fields   []byte // The JSON members that all its events share.
	campaign string
}

func generateChunk(first, docs int, seed uint64) []byte {
	g := generator{Rand: rand.New(rand.NewPCG(seed, uint64(first))), seed: seed, docs: docs}
	g.out = make([]byte, 0, chunkDocs*600)
	for i := first; i < min(first+chunkDocs, docs); i++ {
		g.event(i)
	}
	return g.out
}

// zipf returns a rank below n, with a probability close to proportional to 1/(rank+offset).
func zipf(r *rand.Rand, n int, offset float64) int {
	return min(n-1, int(offset*(math.Pow(1+float64(n)/offset, r.Float64())-1)))
}

func pick[T any](r *rand.Rand, values []T) T {
	return values[zipf(r, len(values), 1)]
}

// scatter maps ranks one-to-one onto ids below a prime, so that popular ids are not neighbours.
func scatter(rank, prime int) int {
	return (rank + 1) * 7_368_787 % prime
}

// entity is a kind of thing with lasting traits.
type entity uint64

const (
	user entity = iota + 1
	page
	product
)

// draw picks one of a skewed population with a member for every docsEach documents. It returns
// the member's id, and a stream of its traits that is the same whenever it is drawn.
func (g *generator) draw(kind entity, docsEach int) (int, *rand.Rand) {
	n := max(g.docs/docsEach, 100)
	id := scatter(zipf(g.Rand, n, float64(n)/200), 99_999_989)
	return id, rand.New(rand.NewPCG(g.seed^uint64(kind)<<56, uint64(id)*0x9e3779b97f4a7c15))
}

func logNormal(r *rand.Rand, median, sigma float64) int {
	return 1 + int(median*math.Exp(sigma*max(-4, min(4, r.NormFloat64()))))
}

func (g *generator) openSession(s *session) {
	id, traits := g.draw(user, 25)
	account := scatter(zipf(traits, max(g.docs/1000, 50), 2), 999_983)
	country := zipf(traits, len(countries), 1)
	city := scatter(country*24+zipf(traits, 24, 2), 967) % (len(cityStarts) * len(cityEnds))
	member := traits.IntN(10) < 3
	if g.IntN(4) == 0 {
		traits = g.Rand // Not on the user's usual device.
	}
	s.left = 1 + int(g.ExpFloat64()*8)
	s.fields = fmt.Appendf(s.fields[:0], `,"account_id":%d,"user_id":%d,"session_id":"%016x","member":%t,"channel":%q,`+
		`"device":{"os":%q,"browser":%q,"version":%d},"geo":{"country":%q,"city":"%s%s"}`,
		account, id, g.Uint64(), member, pick(g.Rand, channels),
		pick(traits, systems), pick(traits, browsers), 140-zipf(traits, 40, 1),
		countries[country], cityStarts[city%len(cityStarts)], cityEnds[city/len(cityStarts)])
	s.campaign = ""
	if g.IntN(8) == 0 {
		s.campaign = pick(g.Rand, slugWords) + "-26"
	}
}

// timestamp is the time of event i: traffic follows the day, clocks differ by seconds, and a few
// events arrive hours late.
func (g *generator) timestamp(i int) time.Time {
	days := float64(i) / float64(g.docs) * float64(period/day)
	days += 0.5 * math.Sin(2*math.Pi*days) / (2 * math.Pi)
	delay := g.ExpFloat64() * float64(5*time.Second)
	if g.IntN(50) == 0 {
		delay = g.ExpFloat64() * float64(time.Hour)
	}
	return epoch.Add(time.Duration(days*float64(day) - delay))
}

func (g *generator) event(i int) {
	s := &g.sessions[g.IntN(openSessions)]
	if s.left == 0 {
		g.openSession(s)
	}
	s.left--

	hi, lo := g.Uint64(), g.Uint64()
	g.out = fmt.Appendf(g.out, `{"_id":"%08x-%04x-4%03x-%04x-%012x","ts":"`,
		hi>>32, hi>>16&0xffff, hi&0xfff, lo>>48&0x3fff|0x8000, lo&(1<<48-1))
	g.out = g.timestamp(i).AppendFormat(g.out, `2006-01-02T15:04:05.000Z"`)
	g.out = append(g.out, s.fields...)

	status := 200
	if g.IntN(16) == 0 {
		status = pick(g.Rand, failures)
	}
	g.text(`,"kind":"`, pick(g.Rand, eventTypes))
	g.number(`","status":`, status)
	g.number(`,"duration":`, logNormal(g.Rand, 120, 1))
	g.number(`,"size":`, logNormal(g.Rand, 30_000, 1.2))
	g.money(`,"amount":`, logNormal(g.Rand, 2500, 1.1))
	g.url()
	g.message()
	g.tags()
	g.items()
	if s.campaign != "" {
		g.text(`,"campaign":"`, s.campaign, `"`)
	}
	if status != 200 {
		g.text(`,"error":"`, errorName[status], `"`)
	}
	g.text("}\n")
}

func (g *generator) url() {
	g.text(`,"url":"https://example.com/`)
	if g.IntN(5) == 0 {
		g.text(pick(g.Rand, sections), `"`)
		return
	}
	id, traits := g.draw(page, 10)
	g.text(pick(traits, sections), "/", slugWords[traits.IntN(len(slugWords))])
	g.number("-", id)
	g.text(`"`)
}

func (g *generator) message() {
	separator := `,"message":"`
	for range 3 + g.IntN(8) {
		g.text(separator, vocabulary[zipf(g.Rand, len(vocabulary), 3)])
		separator = " "
	}
	g.text(`"`)
}

func (g *generator) tags() {
	g.text(`,"tags":[`)
	separator, tag := "", -1
	for range g.IntN(4) {
		tag += 1 + zipf(g.Rand, len(tagNames)/3, 2) // Ascending, so that none repeats.
		g.text(separator, `"`, tagNames[tag], `"`)
		separator = ","
	}
	g.text("]")
}

func (g *generator) items() {
	g.text(`,"items":[`)
	separator := ""
	for range min(int(g.ExpFloat64()*1.2), 8) {
		id, traits := g.draw(product, 25)
		g.text(separator)
		g.number(`{"sku":"P`, id)
		g.number(`","qty":`, 1+zipf(g.Rand, 6, 0.3))
		g.money(`,"price":`, logNormal(traits, 1800, 0.9))
		g.text("}")
		separator = ","
	}
	g.text("]")
}

func (g *generator) text(parts ...string) {
	for _, part := range parts {
		g.out = append(g.out, part...)
	}
}

func (g *generator) number(prefix string, n int) {
	g.out = strconv.AppendInt(append(g.out, prefix...), int64(n), 10)
}

func (g *generator) money(prefix string, cents int) {
	g.number(prefix, cents/100)
	g.out = append(g.out, '.', byte('0'+cents/10%10), byte('0'+cents%10))
}
