package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// Widths, on Grafana's grid of 24 columns.
const (
	sixth = 4
	third = 8
	half  = 12
)

const byContainer = "{{name}} ({{instance}})"

func datasource() common.DataSourceRef {
	return common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
}

func query(expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(datasource()).RefId("A").Expr(expr)
}

// singleStat shows one present value.
func singleStat(title, unit, expr string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Unit(unit).Span(sixth).Height(4).
		Datasource(datasource()).WithTarget(query(expr).Instant()).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeNone)
}

// faults shows a count that should be 0, in red when it is not. It has no value, rather
// than 0, while no exporter is scraped.
func faults(title, expr string) *stat.PanelBuilder {
	steps := []dashboard.Threshold{{Color: "green"}, {Color: "red", Value: new(1.0)}}
	return singleStat(title, "none", "count("+expr+") or 0 * count(container_exporter_build_info{"+node+"})").
		ColorMode(common.BigValueColorModeValue).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps))
}

// graph shows a line for each series.
func graph(title, unit, legend, expr string) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Title(title).Unit(unit).Min(0).Span(third).Height(8).
		Datasource(datasource()).WithTarget(query(expr).Range().LegendFormat(legend)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
}

// list shows a row for each present series, with a column for each label. The column of
// values is left out if it has no heading.
func list(title, valueHeading, expr string) *table.PanelBuilder {
	columns := struct {
		Exclude map[string]bool   `json:"excludeByName"`
		Rename  map[string]string `json:"renameByName"`
	}{
		Exclude: map[string]bool{"Time": true, "Value": valueHeading == ""},
		Rename:  map[string]string{"Value": valueHeading},
	}
	return table.NewPanelBuilder().Title(title).Span(half).Height(8).Filterable(true).NoValue("none").
		Datasource(datasource()).WithTarget(query(expr).Instant().Format(prometheus.PromQueryFormatTable)).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: columns})
}
