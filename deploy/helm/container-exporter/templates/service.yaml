{{- if .Values.enabled }}
{{ include "container-exporter.service" (dict "root" . "name" (include "container-exporter.fullname" .) "component" "node") }}
{{- end }}
