package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// missing is a figure that was not measured. Any ratio or mean that needs it is missing too, so a
// mean never quietly leaves out a query that failed.
var missing = math.NaN()

// column is a heading and its figures, one for each row of a table.
type column struct {
	heading string
	unit    string
	values  []float64
}

func ratio(heading string, a, b column) column {
	c := column{heading: heading, unit: "×"}
	for i := range a.values {
		c.values = append(c.values, a.values[i]/b.values[i])
	}
	return c
}

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}

// withMeans returns the columns, each with its geometric mean as a last figure.
func withMeans(columns ...column) []column {
	for i, c := range columns {
		columns[i].values = append(slices.Clone(c.values), geometricMean(c.values))
	}
	return columns
}

// format prints row i to three significant digits, or as a whole number if it has more.
func (c column) format(i int) string {
	if i >= len(c.values) || math.IsNaN(c.values[i]) {
		return ""
	}
	v, decimals := c.values[i], 0
	if c.unit != "" && v > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(v*1.0005)))) // 9.996 rounds to 10.0.
	}
	return fmt.Sprintf("%.*f%s", decimals, v, c.unit)
}

// Figures is a table that a suite fills a row at a time.
type Figures struct {
	corner  string
	labels  []string
	columns []column
}

// NewFigures starts a table. A heading may end in a unit in brackets, as in "Time (ms)".
func NewFigures(corner string, headings ...string) *Figures {
	f := &Figures{corner: corner}
	for _, heading := range headings {
		c := column{heading: heading}
		if name, unit, ok := strings.Cut(heading, " ("); ok {
			c = column{heading: name, unit: strings.Replace(" "+strings.TrimSuffix(unit, ")"), " ×", "×", 1)}
		}
		f.columns = append(f.columns, c)
	}
	return f
}

// Add appends a row. Figures left off its end are blank.
func (f *Figures) Add(label string, values ...float64) {
	f.labels = append(f.labels, label)
	for i := range f.columns {
		v := missing
		if i < len(values) {
			v = values[i]
		}
		f.columns[i].values = append(f.columns[i].values, v)
	}
}

func (f *Figures) String() string { return table(f.corner, f.labels, f.columns) }

// table renders Markdown that also lines up as plain text. It drops columns with no figure.
func table(corner string, labels []string, columns []column) string {
	grid := [][]string{append([]string{corner}, labels...)}
	for _, c := range columns {
		cells := []string{c.heading}
		for i := range labels {
			cells = append(cells, c.format(i))
		}
		if strings.Join(cells[1:], "") != "" {
			grid = append(grid, cells)
		}
	}
	lines := make([]string, len(labels)+1)
	rule := ""
	for i, cells := range grid {
		width := 0
		for _, cell := range cells {
			width = max(width, utf8.RuneCountInString(cell))
		}
		layout, edge := "| %*s ", ":"
		if i == 0 {
			layout, edge = "| %-*s ", "-"
		}
		rule += "|" + strings.Repeat("-", width+1) + edge
		for row, cell := range cells {
			lines[row] += fmt.Sprintf(layout, width, cell)
		}
	}
	return strings.Join(slices.Insert(lines, 1, rule), "|\n") + "|\n"
}
