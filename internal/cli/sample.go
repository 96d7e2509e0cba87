package cli

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

const (
	sampleCustomers = 20_000
	sampleTime      = "2006-01-02T15:04:05.000Z"
)

var (
	sampleStatuses = []string{"placed", "paid", "shipped", "delivered", "delivered", "delivered", "returned"}
	samplePlaces   = []struct{ country, city string }{
		{"US", "Chicago"}, {"DE", "Berlin"}, {"JP", "Osaka"}, {"BR", "São Paulo"}, {"IN", "Pune"},
		{"US", "Seattle"}, {"FR", "Lyon"}, {"NG", "Lagos"}, {"AU", "Perth"}, {"DE", "München"},
	}
	sampleProducts = []struct {
		name  string
		cents int
	}{
		{"kettle", 3490}, {"mug", 850}, {"grinder", 7900}, {"beans", 1425}, {"filter", 399},
		{"scales", 2250}, {"teapot", 4100}, {"thermos", 2799}, {"press", 3150}, {"roaster", 24900},
	}
	sampleNames = []string{"Ada", "Bruno", "Chiara", "Dev", "Emeka", "Freya", "Goro", "Hana", "Imre", "Júlia", "Kofi"}
	sampleTiers = []string{"basic", "plus", "gold"}
	sampleNotes = []string{"leave at the door", "a gift, please wrap it", "ring twice", "fragile", "call on arrival"}
)

// shop makes up the orders of an online shop. One goroutine uses it at a time.
type shop struct {
	random *rand.Rand
	orders int // Made so far.
}

func newShop() *shop { return &shop{random: rand.New(rand.NewPCG(1, 2))} }

// skewed returns a number below n, the small ones more often.
func (s *shop) skewed(n int) int { return s.random.IntN(s.random.IntN(n) + 1) }

// appendOrder appends a version of the order with this number, as JSON.
func (s *shop) appendOrder(b []byte, number int, at time.Time) []byte {
	customer := s.skewed(sampleCustomers)
	place := samplePlaces[customer%len(samplePlaces)]
	b = fmt.Appendf(b, `{"_id":"order-%d","at":%q,"status":%q,"customer":{"id":%d,"country":%q,"city":%q},"items":[`,
		number, at.UTC().Format(sampleTime), sampleStatuses[s.random.IntN(len(sampleStatuses))],
		customer, place.country, place.city)
	cents := 0
	for i := range 1 + s.skewed(4) {
		product, quantity := sampleProducts[s.skewed(len(sampleProducts))], 1+s.skewed(3)
		if i > 0 {
			b = append(b, ',')
		}
		b = fmt.Appendf(b, `{"product":%q,"quantity":%d}`, product.name, quantity)
		cents += product.cents * quantity
	}
	b = fmt.Appendf(b, `],"total":%d.%02d`, cents/100, cents%100)
	b = fmt.Appendf(b, `,"delivery":{"tracking":"ZX%09d"}`, s.random.IntN(1e9))
	if s.random.IntN(10) == 0 {
		b = fmt.Appendf(b, `,"note":%q`, sampleNotes[s.random.IntN(len(sampleNotes))])
	}
	return append(b, '}')
}

// writeCustomers writes every customer, a line each.
func (s *shop) writeCustomers(w io.Writer) error {
	var b []byte
	for id := range sampleCustomers {
		b = fmt.Appendf(b, `{"_id":"customer-%d","id":%d,"name":"%s %c.","tier":%q}`+"\n",
			id, id, sampleNames[id%len(sampleNames)], 'A'+id%26, sampleTiers[s.skewed(len(sampleTiers))])
	}
	_, err := w.Write(b)
	return err
}

// writeHistory writes n orders, a line each, spread over the last thirty days.
func (s *shop) writeHistory(w io.Writer, n int) error {
	now, step := time.Now(), 30*24*time.Hour/time.Duration(n)
	var b []byte
	for i := range n {
		s.orders++
		b = append(s.appendOrder(b, s.orders, now.Add(-time.Duration(n-i)*step)), '\n')
		if len(b) >= 64<<10 || i == n-1 {
			if _, err := w.Write(b); err != nil {
				return err
			}
			b = b[:0]
		}
	}
	return nil
}

// changes returns n documents, separated by commas: new orders, and as many updates of an earlier one's status.
func (s *shop) changes(n int) string {
	var b []byte
	for i := range n {
		if b = append(b, ','); i%2 == 0 {
			s.orders++
			b = s.appendOrder(b, s.orders, time.Now())
		} else {
			b = fmt.Appendf(b, `{"_op":"UPDATE","_id":"order-%d","status":%q}`,
				1+s.random.IntN(s.orders), sampleStatuses[s.random.IntN(len(sampleStatuses))])
		}
	}
	return string(b[1:])
}
