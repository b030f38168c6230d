{{- if .Values.enabled }}
{{- range .Values.extraManifests }}
---
{{ tpl (ternary . (toYaml .) (kindIs "string" .)) $ }}
{{- end }}
{{- end }}
