{{/* It takes root, name and component. */}}
{{- define "container-exporter.service" -}}
apiVersion: v1
kind: Service
{{ include "container-exporter.metadata" . }}
spec:
  # Headless: each pod is scraped, and none stands in for another.
  clusterIP: None
  selector:
    {{- include "container-exporter.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .root.Values.port }}
      targetPort: metrics
{{- end }}
