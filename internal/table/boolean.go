package table

import "slices"

// booleans lists the spellings in pairs, false first.
var booleans = []string{
	"0", "1", "false", "true", "off", "on", "no", "yes", "disabled", "enabled",
	"falsch", "wahr", "faux", "vrai", "falso", "verdadero", "f", "t", "n", "y",
}

// noState lists what devices report in place of a switch's state.
var noState = []string{"unavailable", "unknown", "undefined", "none"}

// booleanIndex returns where text stands in booleans, or -1.
func booleanIndex(text []byte) int {
	for i := range booleans {
		if isOneOf(text, booleans[i:i+1]) {
			return i
		}
	}
	return -1
}

// Boolean reads any usual spelling of false and true as 0 and 1.
func Boolean(text []byte) (value int, ok bool) {
	i := booleanIndex(text)
	return i & 1, i >= 0
}

// BooleanPair returns the labels that stand for false and true, if some spelling
// has both among them. So F and N, or ON among provinces, are no booleans.
func BooleanPair(labels []string) (pair [2]int, ok bool) {
	at := slices.Repeat([]int{-1}, len(booleans))
	for i, label := range labels {
		if spelling := booleanIndex([]byte(label)); spelling >= 0 && at[spelling] < 0 {
			at[spelling] = i
		}
	}
	for i := 2; i < len(at); i += 2 {
		if at[i] >= 0 && at[i+1] >= 0 {
			return [2]int{at[i], at[i+1]}, true
		}
	}
	pair = [2]int{-1, -1}
	for i, label := range labels {
		if value, ok := Boolean([]byte(label)); !ok && !isOneOf([]byte(label), noState) || len(label) == 1 && isLetter(label[0]) {
			return pair, false
		} else if ok && pair[value] < 0 {
			pair[value] = i
		}
	}
	return pair, pair[0] >= 0 && pair[1] >= 0
}

// AreBooleans reports whether labels are all spellings of false and true, or say that the state is unknown.
func AreBooleans(labels []string) bool {
	_, paired := BooleanPair(labels)
	return paired && !slices.ContainsFunc(labels, func(label string) bool {
		return booleanIndex([]byte(label)) < 0 && !isOneOf([]byte(label), noState)
	})
}
