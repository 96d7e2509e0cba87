package source

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// A Duration is a setting that is written as in ISO 8601: PT30S, PT5M, P1DT12H.
type Duration time.Duration

var isoDuration = regexp.MustCompile(`^P(?:(\d{1,4})D)?(?:T(?:(\d{1,5})H)?(?:(\d{1,7})M)?(?:(\d{1,9}(?:\.\d+)?)S)?)?$`)

// UnmarshalText refuses a duration of zero.
func (d *Duration) UnmarshalText(text []byte) error {
	*d = 0
	if parts := isoDuration.FindStringSubmatch(strings.ToUpper(string(text))); parts != nil {
		for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
			n, _ := strconv.ParseFloat(parts[i+1], 64) // An absent part is zero.
			*d += Duration(n * float64(unit))
		}
	}
	if *d == 0 {
		return fault.New(fault.Invalid, "a duration is written like PT30S, PT5M or P1D, and is not zero")
	}
	return nil
}
