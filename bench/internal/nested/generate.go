package nested

import (
	"bufio"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"strconv"

	"github.com/klauspost/compress/zstd"

	"github.com/basalt-db/basalt/bench/internal/prose"
)

const (
	start     = 1_782_864_000_000_000 // 2026-07-01, in microseconds.
	span      = 7 * 86_400_000_000
	rareKeys  = 2000
	wordCount = 50_000
)

// facts is what a query may ask about a document. A string is empty where the document has no such value.
type facts struct {
	time                    int64
	actor, rev, target, tag string
	key                     string // Of one int under ext.
	value                   int64
}

// writer spells documents. Each follows from the seed, the size and its own number.
type writer struct {
	docs   int
	seed   uint64
	source rand.PCG
	*rand.Rand
	out []byte
	facts
}

func newWriter(docs int, seed uint64) *writer {
	w := &writer{docs: docs, seed: seed}
	w.Rand = rand.New(&w.source)
	return w
}

func writeFile(path string, docs int, seed uint64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	packer, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return errors.Join(err, file.Close())
	}
	lines, w := bufio.NewWriterSize(packer, 1<<20), newWriter(docs, seed)
	for n := 0; n < docs && err == nil; n++ {
		w.document(n)
		_, err = lines.Write(w.out)
	}
	return errors.Join(err, lines.Flush(), packer.Close(), file.Close())
}

// put appends pieces of JSON.
func (w *writer) put(pieces ...string) *writer {
	for _, piece := range pieces {
		w.out = append(w.out, piece...)
	}
	return w
}

func (w *writer) number(n int64) *writer {
	w.out = strconv.AppendInt(w.out, n, 10)
	return w
}

// list appends an array of 1 to most elements.
func (w *writer) list(most int, element func()) {
	w.put("[")
	for range 1 + w.skewed(most) {
		element()
		w.put(",")
	}
	w.out[len(w.out)-1] = ']'
}

func (w *writer) chance(percent float64) bool { return w.Float64()*100 < percent }
func (w *writer) skewed(n int) int64          { u := w.Float64(); return int64(float64(n) * u * u * u) }
func (w *writer) zipf(n int) int64            { return int64(math.Pow(float64(n), w.Float64())) }
func (w *writer) pick(from ...string) string  { return from[w.skewed(len(from))] }
func (w *writer) word() string                { return prose.Between(w.Rand, 1, wordCount) }

func (w *writer) words(most int) *writer {
	w.put(w.word())
	for range w.IntN(most) {
		w.put(" ", w.word())
	}
	return w
}

// token is an identifier that looks random.
func token(n int64) string { return strconv.FormatUint(uint64(n+1)*0x9e3779b97f4a7c15|1<<63, 36) }

func (w *writer) person() int64 { return w.skewed(w.docs / 5) }

// post names a post. A few get most of the attention.
func (w *writer) post() string {
	n := w.skewed(w.docs / 2)
	return "feed://" + token(n/4) + "/post/" + token(-n)
}

func (w *writer) document(n int) {
	w.source.Seed(w.seed, uint64(n)*0x9e3779b97f4a7c15)
	person := w.person()
	w.out, w.facts = w.out[:0], facts{time: start + int64(n)*(span/int64(w.docs)) + w.Int64N(1000), actor: token(person), rev: token(w.Int64())}
	kind := w.pick("like", "post", "follow", "repost", "review", "block", "list", "profile")
	w.put(`{"time_us":`).number(w.time).put(`,"kind":"`, kind, `","actor":{"id":"`, w.actor, `"`)
	if person%3 == 0 {
		w.put(`,"profile":{"followers":`).number(int64(w.docs) / (person + 1))
		if person%2 == 0 {
			w.put(`,"place":{"country":"`, []string{"US", "US", "US", "JP", "BR", "DE", "GB", "FR", "KR", "ES", "CA"}[person%11], `"}`)
		}
		w.put(`}`)
	}
	op := "create"
	if w.chance(6) {
		op = w.pick("delete", "update")
	}
	w.put(`},"commit":{"op":"`, op, `","rev":"`, w.rev, `"`)
	if op != "delete" {
		w.put(`,"record":{`)
		w.record(kind)
		w.put(`}`)
	}
	w.put(`}`)
	if w.chance(40) {
		w.client()
	}
	if w.chance(20) {
		w.extensions()
	}
	w.put("}\n")
}

// record's subject is an object or a string, and its score an int, a float, a string or null.
func (w *writer) record(kind string) {
	switch kind {
	case "like", "repost":
		w.target = w.post()
		w.put(`"subject":{"uri":"`, w.target, `"}`)
	case "follow", "block":
		w.put(`"subject":"`, token(w.person()), `"`)
	case "review":
		w.put(`"text":"`).words(12).put(`","score":`, w.pick("5", "4", "4.5", "3", `"n/a"`, "1", "null", "2.5", "2"))
	case "list":
		w.put(`"members":`).list(12, func() { w.put(`{"id":"`, token(w.person()), `"}`) })
	case "profile":
		w.put(`"text":"`).words(10).put(`","pinned":`, strconv.FormatBool(w.chance(20)))
	default:
		w.put(`"text":"`).words(30).put(`","langs":`).list(3, func() { w.put(`"`, w.pick("en", "ja", "pt", "de", "es", "fr", "ko", "nl"), `"`) })
		if w.chance(40) {
			w.put(`,"reply":{"root":{"uri":"`, w.post(), `"},"depth":`).number(1 + w.skewed(30)).put(`}`)
		}
		if w.chance(35) {
			w.put(`,"facets":`).list(5, w.facet)
		}
		if w.chance(45) {
			w.embed(true)
		}
	}
}

func (w *writer) facet() {
	from := w.Int64N(200)
	w.put(`{"range":{"from":`).number(from).put(`,"to":`).number(from+3+w.Int64N(20)).put(`},"features":`).list(2, func() {
		if w.chance(60) {
			w.tag = prose.Between(w.Rand, 100, float64(w.docs))
			w.put(`{"type":"tag","tag":"`, w.tag, `"}`)
		} else {
			w.put(`{"type":"mention","id":"`, token(w.person()), `"}`)
		}
	})
	w.put(`}`)
}

func (w *writer) embed(mayQuote bool) {
	w.put(`,"embed":{`)
	switch {
	case mayQuote && w.chance(30):
		w.put(`"quote":{"uri":"`, w.post(), `"`).embed(false)
		w.put(`}`)
	case w.chance(55):
		w.put(`"images":`).list(4, func() {
			w.put(`{"blob":{"mime":"image/`, w.pick("jpeg", "png", "webp", "gif"), `","size":`).number(9000 + w.skewed(990_000))
			w.put(`},"width":`, w.pick("2000", "1080", "1500", "640"), `}`)
		})
	default:
		w.put(`"link":{"site":{"host":"`, w.word(), `.example"},"title":"`).words(8).put(`"}`)
	}
	w.put(`}`)
}

// client's version is an int or a string.
func (w *writer) client() {
	w.put(`,"client":{"name":"`, w.pick("web", "ios", "android", "deck", "bot"), `","version":`)
	if w.chance(70) {
		w.number(90 - w.skewed(40))
	} else {
		w.put(`"1.`).number(w.skewed(40)).put(`-beta"`)
	}
	w.put(`}`)
}

// extensions has keys that other programs add, most of them very rare. A key's number decides its type.
func (w *writer) extensions() {
	w.put(`,"ext":{`)
	for key := w.zipf(rareKeys); ; w.put(",") {
		name := "k" + strconv.FormatInt(key, 10)
		w.put(`"`, name, `":`)
		switch key % 4 {
		case 0:
			w.put(`"`, w.word(), `"`)
		case 1:
			w.put(strconv.FormatBool(w.chance(50)))
		case 2:
			w.put(`{"level":`).number(w.skewed(10)).put(`}`)
		default:
			w.key, w.value = name, w.Int64N(int64(w.docs/100))
			w.number(w.value)
		}
		if key += w.zipf(rareKeys); key >= rareKeys || w.chance(50) {
			break
		}
	}
	w.put(`}`)
}
