{{/* The name of the account that only scrapes, and of the Secret with its token. */}}
{{- define "container-exporter.scraper" -}}
{{- include "container-exporter.fullname" . }}-scraper
{{- end }}

{{/*
The file from which Prometheus reads its token, if any. A scrape class may bring credentials. The Operator
would then write both, and Prometheus would refuse its whole configuration.
*/}}
{{- define "container-exporter.bearerTokenFile" -}}
{{- with .Values.serviceMonitor }}
{{- if kindIs "string" .bearerTokenFile }}
{{- .bearerTokenFile }}
{{- else if not (or .authorization .tokenSecret.create .scrapeClass) -}}
/var/run/secrets/kubernetes.io/serviceaccount/token
{{- end }}
{{- end }}
{{- end }}

{{/* How Prometheus reaches a pod. */}}
{{- define "container-exporter.connection" -}}
scheme: https
{{- with include "container-exporter.bearerTokenFile" . }}
bearerTokenFile: {{ toYaml . }}
{{- end }}
{{- with .Values.serviceMonitor.authorization }}
authorization:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- if .Values.serviceMonitor.tokenSecret.create }}
authorization:
  credentials:
    name: {{ include "container-exporter.scraper" . }}
    key: token
{{- end }}
tlsConfig:
  {{- if .Values.tls.secretName }}
  serverName: {{ .Values.tls.serverName | default (printf "%s.%s.svc" (include "container-exporter.fullname" .) (include "container-exporter.namespace" .)) }}
  ca:
    secret:
      name: {{ .Values.tls.secretName }}
      key: ca.crt
  {{- else }}
  insecureSkipVerify: true
  {{- end }}
{{- with .Values.serviceMonitor.interval }}
interval: {{ . }}
{{- end }}
{{- with .Values.serviceMonitor.scrapeTimeout }}
scrapeTimeout: {{ . }}
{{- end }}
{{- end }}

{{/* A ServiceMonitor up to its endpoints. It takes root, name and component. */}}
{{- define "container-exporter.serviceMonitorHead" -}}
{{- $values := .root.Values.serviceMonitor -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "container-exporter.metadata" (merge (dict "labels" $values.labels) .) }}
spec:
  selector:
    matchLabels:
      {{- include "container-exporter.selector" . | nindent 6 }}
  {{- with $values.scrapeClass }}
  scrapeClass: {{ toYaml . }}
  {{- end }}
  {{- with $values.sampleLimit }}
  sampleLimit: {{ int . }}
  {{- end }}
{{- end }}

{{- define "container-exporter.dropTargetsPod" -}}
# The Operator labels a target with its own pod. Kept, those labels would rename
# a container's to exported_pod; honoured, they would be stamped on id="/".
- {action: labeldrop, regex: pod|namespace|container|service|endpoint}
{{- end }}
