package config

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	bareNumber   = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)
	durationTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*([a-zµμ]+)\s*`)

	durationUnits = map[time.Duration]string{
		time.Nanosecond:  "ns",
		time.Microsecond: "us µs μs",
		time.Millisecond: "ms msec msecs millisecond milliseconds",
		time.Second:      "s sec secs second seconds",
		time.Minute:      "m min mins minute minutes",
		time.Hour:        "h hr hrs hour hours",
		24 * time.Hour:   "d day days",
	}
)

// duration reads Go's spellings and PostgreSQL's: 500ms, 1h30m, 5min, 1 d.
func duration(s string) (time.Duration, error) {
	if bareNumber.MatchString(s) {
		if strings.Trim(s, "0.") != "" {
			return 0, errors.New("a bare number is ambiguous: add a unit, like " + s + "s or " + s + "ms")
		}
		return 0, nil
	}
	var total float64
	for rest := strings.ToLower(s); ; {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || durationUnit(term[2]) == 0 {
			return 0, errors.New("use 0 or a duration like 500ms, 1s, 5min, 1h or 1d")
		}
		n, err := strconv.ParseFloat(term[1], 64)
		total += n * float64(durationUnit(term[2]))
		if err != nil || total >= math.MaxInt64 {
			return 0, errors.New("too long: use less than 290 years")
		}
		rest = rest[len(term[0]):]
		if rest == "" {
			return time.Duration(math.Round(total)), nil
		}
	}
}

// durationUnit returns 0 for a name that it does not know.
func durationUnit(name string) time.Duration {
	for unit, names := range durationUnits {
		if strings.Contains(" "+names+" ", " "+name+" ") {
			return unit
		}
	}
	return 0
}

func positiveDuration(s string) (time.Duration, error) {
	d, err := duration(s)
	if err == nil && d == 0 {
		return 0, errors.New("use a duration above 0, like 60s")
	}
	return d, err
}

// size reads a number of bytes: 256MiB and 256Mi count in powers of 1024, 256MB and 256m in powers of 1000.
func size(s string) (int64, error) {
	n, err := humanize.ParseBytes(s)
	switch {
	case err != nil, n > math.MaxInt64, strings.Contains(s, ","): // humanize would read 1,5GB as 15GB
		return 0, errors.New("use 0 or a size like 256MiB or 1.5GB")
	case bareNumber.MatchString(s) && strings.Trim(s, "0.") != "" && n < humanize.MiByte:
		// So small a number is hardly meant as bytes.
		return 0, errors.New("a small bare number is ambiguous: add a unit, like " + s + "MiB")
	}
	return int64(n), nil
}

// share reads 0.01 or 1%.
func share(s string) (float64, error) {
	number, percent := strings.CutSuffix(s, "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		n /= 100
	}
	if err != nil || math.IsNaN(n) || n < 0 || n > 1 {
		return 0, errors.New("use a share from 0 to 1 or a percentage, like 0.01 or 1%")
	}
	return n, nil
}

func count(s string) (int, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(s, "_", ""), 10, 32)
	if err != nil || n < 1 {
		return 0, errors.New("use a whole number from 1 to 2147483647")
	}
	return int(n), nil
}

// orZero returns a parser that accepts 0, and whatever parse accepts.
func orZero(parse parser[int]) parser[int] {
	return func(s string) (int, error) {
		if s == "0" {
			return 0, nil
		}
		return parse(s)
	}
}
