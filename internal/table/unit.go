package table

import (
	"bytes"
	"math"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const longestUnit = 16

var (
	// usualUnit matches the units that need no other cell to vouch for them.
	usualUnit = regexp.MustCompile(`(?i)^(%.*|‰|°.*|deg.*|[$€£¥]|[a-zµμ]+[23²³]?/[a-zµμ]+[23²³]?|` +
		`[kmµμunhcdg]?(m[23²³]?|g|s|pa|bar|v|va|var|a|ah|w|wh|hz|n|nm|l|j|Ω|ohms?|i?b|bps|t)|[cfk]|pp[mbt]|rpm|bpm|psi[ag]?|db[ma]?|lux|lx|lm|` +
		`sec|min|h|hrs?|hours?|days?|usd|eur|gbp|volts?|amps?|watts?|celsius|fahrenheit|kelvin|percent|rh|mph|kph|kn|kts?|in|inhg|mmhg|ft|lbs?|gal|gpm|lpm|cfm|ph|ntu|rad)$`)
	// unitShape matches what could be a unit, if a whole column has it.
	unitShape = regexp.MustCompile(`^([°º*%]|deg)? ?([\pL%‰°$€£¥\x{FFFD}]+(-?[123]|[²³])?[/·]?)*$`)
	// notUnit matches endings that change the number, or make it a date or a rank.
	notUnit = regexp.MustCompile(`^(k|[eExX]|(?i:st|nd|rd|th|am|pm|mil|mio|bn|bil|thousand|million|billion))$`)
)

// cutUnit parts a cell such as "21.5 °C" or "-$5" into its number and its unit,
// without judging either. The number's sign is apart only before a currency.
func cutUnit(text []byte) (number, unit []byte, negative bool) {
	if len(text) < 2 || startsISO(text) {
		return nil, nil, false
	}
	if rest := bytes.TrimPrefix(text, []byte("-")); rest[0] == '$' || rest[0] >= utf8.RuneSelf {
		if sign, size := utf8.DecodeRune(rest); strings.ContainsRune("$€£¥", sign) {
			return bytes.TrimSpace(rest[size:]), rest[:size], len(rest) < len(text)
		}
	}
	end := 0
scan:
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			end = i + 1
		case c == '.' || c == ',' || c == ' ' || c == '-' || c == '+' || c == '\'':
		case c|0x20 == 'e' && i == end && i+2 < len(text) && (text[i+1] == '-' || text[i+1] == '+'):
		case end == 0 && i < len("−") && bytes.HasPrefix(text, []byte("−")):
		default:
			break scan
		}
	}
	if unit = bytes.TrimSpace(text[end:]); end == 0 || len(unit) == 0 || len(unit) > longestUnit {
		return nil, nil, false
	}
	return text[:end], unit, false
}

// unitName returns the one name of a unit's spellings, or "" if text is no unit.
func unitName(text []byte) string {
	// The degree and micro signs of Windows' code pages are the usual bytes that are not UTF-8.
	name := string(text)
	if !utf8.ValidString(name) {
		name = strings.NewReplacer("\xb0", "°", "\xb5", "µ", "\xb2", "²", "\xb3", "³").Replace(name)
	}
	if name = norm.NFKC.String(strings.ReplaceAll(name, "º", "°")); !unitShape.MatchString(name) || notUnit.MatchString(name) || Month(text) > 0 {
		return ""
	}
	name = strings.ReplaceAll(name, " ", "")
	if scale := strings.TrimLeft(strings.TrimPrefix(name, "deg"), "°*"); scale == "C" || scale == "F" {
		return "°" + scale
	}
	return ValidText(name)
}

// IsUsualUnit reports whether a unit is well known.
func IsUsualUnit(unit string) bool { return usualUnit.MatchString(unit) }

// Quantity reads a cell that holds a number and a unit. Any other cell is
// Unreadable. The caller must see that a column's unit is steady.
func (r *Row) Quantity(column int) (value float64, unit string, problem Problem) {
	number, text, negative := cutUnit(r.Text(column))
	if len(number) == 0 {
		return math.NaN(), "", Unreadable
	}
	d := r.dialect
	unit, known := d.units[string(text)]
	if !known {
		if unit = unitName(text); len(d.units) < MaxColumns {
			d.units[string(text)] = unit
		}
	}
	if unit == "" {
		return math.NaN(), "", Unreadable
	}
	if value, problem = d.number(number); negative {
		value = -value
	}
	return value, unit, problem
}

// isMeasured reports whether a cell is plainly a measurement with its
// unit. A name such as 10m or 3rd is none.
func isMeasured(text []byte) bool {
	number, unit, _ := cutUnit(text)
	if _, _, ok := spelledNumber(number, '.'); !ok {
		return false
	}
	name := unitName(unit)
	apart := len(number)+len(unit) < len(text) || !isLetter(unit[0])
	return name != "" && (bytes.ContainsAny(number, ".,") || apart && IsUsualUnit(name))
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }
