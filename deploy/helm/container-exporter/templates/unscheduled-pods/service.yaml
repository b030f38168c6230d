{{- if and .Values.enabled .Values.unscheduledPods.enabled }}
{{ include "container-exporter.service" (dict "root" . "name" (include "container-exporter.replica" .) "component" "unscheduled-pods") }}
{{- end }}
