package report_test

import (
	"encoding/base64"
	"encoding/xml"
	"html"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/report"
)

// markup is a name that must stay text.
const markup = `<script>alert("&")</script>`

// sites has a first input that differs between environments, and a second that does not.
func sites(count int) *dataset.Set {
	random := rand.New(rand.NewPCG(1, 1))
	set := &dataset.Set{Notes: []string{markup}}
	set.Features, set.Targets = []dataset.Feature{{Name: "steady"}, {Name: "moving" + markup}}, []string{markup}
	for site := range count {
		e := dataset.Environment{Name: string(rune('a'+site)) + markup, Rows: 60}
		for i := range e.Rows {
			e.X, e.Y = append(e.X, float32(i%2), random.Float32()+float32(site)), append(e.Y, float32(i%2))
		}
		set.Environments = append(set.Environments, e)
	}
	return set
}

func render(t *testing.T, set *dataset.Set, o train.Options) string {
	t.Helper()
	run, err := train.Fit(t.Context(), set, o)
	if err != nil {
		t.Fatal(err)
	}
	page, err := report.Render(t.Context(), run)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func expect(t *testing.T, page string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(page) {
			t.Errorf("the page lacks %q", pattern)
		}
	}
}

func TestASearchIsExplainedInOneFile(t *testing.T) {
	page := render(t, sites(2), train.Options{Net: train.MLP(4), Method: train.REx, Recipe: train.Recipe{Steps: 20}})
	expect(t, page, "candidates were compared", ">linear, erm</th>", ">mlp:4, erm</th>", ", held out</caption>",
		"the error to expect", "always guessing", "Mean width", "the int8 file [0-9.]+ kB", `<td>moving.*\n<tr><td>steady</td><td>0.5</td><td>0.5</td><td>0.0%`)
	if strings.Contains(page, "<script") {
		t.Error("a name became markup")
	}
	sources := regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(page, -1)
	if len(sources) < 6 {
		t.Errorf("there are %d figures", len(sources))
	}
	for _, source := range sources {
		svg, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(html.UnescapeString(source[1]), "data:image/svg+xml;base64,"))
		if err != nil || xml.Unmarshal(svg, new(struct{})) != nil || strings.Contains(string(svg), "<script") {
			t.Errorf("%.40s is not an embedded, well-formed figure", source[1])
		}
	}
}

func TestOneClassifierOnManyEnvironments(t *testing.T) {
	set := sites(12)
	set.Classes = []string{"off", "on"}
	page := render(t, set, train.Options{Net: train.Linear(), Method: train.ERM, Recipe: train.Recipe{Steps: 100}})
	expect(t, page, "Error rate of", `<td>off</td><td>360</td><td>0</td><td>100.0%`, `<td>on</td><td>0</td><td>360</td><td>100.0%`, `to expect</td><td>0</td><td>0.5</td>`)
}

func TestSeeds(t *testing.T) {
	expect(t, render(t, sites(2), train.Options{Net: train.MLP(4), Method: train.ERM, Seeds: 3, Recipe: train.Recipe{Steps: 20}}), "fitted from 3 seeds")
}

func TestAGrid(t *testing.T) {
	set := sites(2)
	set.Features, set.Grid = nil, []int{1, 2}
	expect(t, render(t, set, train.Options{Net: train.Linear(), Method: train.ERM, Recipe: train.Recipe{Steps: 5}}), "mean of the grid")
}
