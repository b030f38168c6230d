package main

import (
	"bytes"
	"os"
	"testing"
)

func TestDashboardIsNotStale(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(dashboardFile)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want) {
		t.Error("dashboard.json is stale: run go -C deploy/grafana/generator generate")
	}
}

func TestPanelsFitTheSchemaAndTheGrid(t *testing.T) {
	built, err := build()
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range built.Panels {
		panel := item.Panel
		if panel == nil {
			continue
		}
		if err := panel.Validate(); err != nil {
			t.Errorf("%s: %v", *panel.Title, err)
		}
		if right := panel.GridPos.X + panel.GridPos.W; right > 24 {
			t.Errorf("%s ends at column %d of 24", *panel.Title, right)
		}
	}
}
