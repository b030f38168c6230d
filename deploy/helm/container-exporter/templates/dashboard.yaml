{{- if and .Values.enabled .Values.dashboard.enabled }}
{{- $values := .Values.dashboard }}
apiVersion: v1
kind: ConfigMap
{{ include "container-exporter.metadata" (dict "root" . "name" (print (include "container-exporter.fullname" .) "-dashboard") "namespace" $values.namespace "labels" $values.labels "annotations" $values.annotations) }}
data:
  # It has no indentation, as kubectl apply repeats it in an annotation of at most 256 KiB.
  container-exporter.json: |
    {{ .Files.Get "files/dashboard.json" | mustFromJson | toRawJson }}
{{- end }}
