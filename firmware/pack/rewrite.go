package pack

import (
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// setting is one string in a settings file.
type setting struct {
	// key has the names of its tables before it, as in sink.url.
	key, value string
	at         unstable.Range
}

func (s setting) isModel() bool { return s.key == "model" || s.key == "pipeline.model" }

// findStrings lists the strings of a TOML text, in order.
func findStrings(text []byte) (found []setting) {
	var visit func(key string, node *unstable.Node)
	visit = func(key string, node *unstable.Node) {
		switch node.Kind {
		case unstable.KeyValue:
			visit(key+keyOf(node), node.Value())
		case unstable.String:
			found = append(found, setting{strings.TrimPrefix(key, "."), string(node.Data), node.Raw})
		case unstable.Array, unstable.InlineTable:
			for children := node.Children(); children.Next(); {
				visit(key, children.Node())
			}
		}
	}
	var parser unstable.Parser
	parser.Reset(text)
	for table := ""; parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.Table || node.Kind == unstable.ArrayTable {
			table = keyOf(node)
		} else {
			visit(table, node)
		}
	}
	return found
}

// keyOf is in lower case because the decoder ignores case.
func keyOf(node *unstable.Node) (key string) {
	for parts := node.Key(); parts.Next(); {
		key += "." + strings.ToLower(string(parts.Node().Data))
	}
	return key
}

// rewrite changes strings in place, which keeps the user's comments and layout.
func rewrite(text []byte, change func(setting) (string, error)) ([]byte, error) {
	var out []byte
	var copied uint32
	for _, s := range findStrings(text) {
		value, err := change(s)
		if err != nil {
			return nil, err
		}
		if value != s.value {
			out = strconv.AppendQuote(append(out, text[copied:s.at.Offset]...), value)
			copied = s.at.Offset + s.at.Length
		}
	}
	return append(out, text[copied:]...), nil
}
