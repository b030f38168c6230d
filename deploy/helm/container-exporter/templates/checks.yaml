{{- /* Without this check, such an upgrade would render nothing, and so delete the exporter. */}}
{{- if not (hasKey .Values "enabled") }}
{{- fail "the values lack this chart's defaults; upgrade with --reset-then-reuse-values in place of --reuse-values" }}
{{- end }}
{{- if .Values.enabled }}
{{- include "container-exporter.checkValues" . }}
{{- end }}
