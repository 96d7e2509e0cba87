package value

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
)

func TestCalendarMatchesStandardLibrary(t *testing.T) {
	for days := int64(-106_000_000); days < 106_000_000; days += 1 + max(days, -days)/50_000 {
		year, month, day := time.Unix(days*86400, 0).UTC().Date()
		y, m, d := CivilFromDays(days)
		length := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		if y != year || m != int(month) || d != day || DaysFromCivil(y, m, d) != days || DaysInMonth(y, m) != length {
			t.Fatalf("day %d is %d-%d-%d, want %d-%d-%d", days, y, m, d, year, month, day)
		}
	}
}

func TestTimeTextRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 50_000 {
		digits := r.IntN(10)
		layout := "2006-01-02" + pick(r, "T", " ") + strings.TrimSuffix("15:04:05."+strings.Repeat("0", digits), ".")
		micros := MinMicros + MicrosPerDay + r.Int64N(MaxMicros-MinMicros-2*MicrosPerDay)
		when := time.UnixMicro(micros).UTC().Truncate(time.Duration(fractionUnit[min(digits, 6)]) * time.Microsecond)
		text := pick(r, when.Format(layout), when.Format(layout+"Z"),
			when.In(time.FixedZone("", 60*(r.IntN(2879)-1439))).Format(layout+"-07:00"))
		if got, _, ok := ParseTimeText(text); !ok || got != when.UnixMicro() {
			t.Fatalf("ParseTimeText(%s) = %d, %v", text, got, ok)
		}
		checkStoredText(t, text)
		checkStoredText(t, damage(r, text))
	}
}

func TestUUIDRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 50_000 {
		var id uuid.UUID
		for i := range id {
			id[i] = byte(r.Uint32())
		}
		checkStoredText(t, id.String())
		checkStoredText(t, damage(r, id.String()))
	}
}

func damage(r *rand.Rand, s string) string {
	b := []byte(s)
	b[r.IntN(len(b))] = pick(r, byte(r.Uint32()), '0'+byte(r.IntN(10)))
	return string(b)
}

// checkStoredText checks the texts that storage keeps as numbers.
func checkStoredText(t *testing.T, s string) {
	if micros, layout, ok := ParseTimeText(s); ok {
		wall, zone, ok := parseLoosely(s)
		if back := AppendTimeText(nil, micros, layout); string(back) != s || !ok || wall-zone.offset != micros {
			t.Fatalf("%q is read as %d and printed as %q", s, micros, back)
		}
	}
	want, err := uuid.Parse(s)
	id, ok := ParseUUID(s)
	if ok != (err == nil && want.String() == s) || ok && (id != want || string(AppendUUID(nil, id)) != s) {
		t.Fatalf("ParseUUID(%q) = %x, %v", s, id, ok)
	}
}

func FuzzStoredText(f *testing.F) {
	f.Add("2024-02-29T23:59:59.123456000-00:00")
	f.Add("123e4567-e89b-12d3-a456-426614174000")
	f.Fuzz(checkStoredText)
}

func BenchmarkStoredText(b *testing.B) {
	const stamp, uid = "2024-02-07T03:46:46.239Z", "123e4567-e89b-12d3-a456-426614174000"
	micros, layout, _ := ParseTimeText(stamp)
	id, _ := ParseUUID(uid)
	buf := make([]byte, 0, 64)
	for name, f := range map[string]func(){
		"ParseTimeText":  func() { micros, layout, _ = ParseTimeText(stamp) },
		"AppendTimeText": func() { buf = AppendTimeText(buf[:0], micros, layout) },
		"ParseUUID":      func() { id, _ = ParseUUID(uid) },
		"AppendUUID":     func() { buf = AppendUUID(buf[:0], id) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f()
			}
		})
	}
}
