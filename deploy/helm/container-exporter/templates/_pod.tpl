{{- define "container-exporter.repository" -}}
{{- $repository := .Values.image.repository }}
{{- with (.Values.global).imageRegistry }}
{{- /* A first part is a host if it has a dot or a port, or is localhost. */}}
{{- $path := regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $repository "" }}
{{- $repository = printf "%s/%s" (trimSuffix "/" .) $path }}
{{- end }}
{{- $repository }}
{{- end }}

{{- define "container-exporter.image" -}}
{{- $tagged := printf "%s:%s" (include "container-exporter.repository" .) (.Values.image.tag | default .Chart.AppVersion) -}}
image: {{ list $tagged .Values.image.digest | compact | join "@" | toYaml }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* A workload's spec, up to its containers. It takes root, component, account, and placement: the values that say where it runs. */}}
{{- define "container-exporter.workloadSpec" -}}
{{- $values := .root.Values -}}
revisionHistoryLimit: {{ int $values.revisionHistoryLimit }}
selector:
  matchLabels:
    {{- include "container-exporter.selector" . | nindent 4 }}
template:
  metadata:
    {{- include "container-exporter.labelsAndAnnotations" (merge (dict "labels" $values.podLabels "annotations" $values.podAnnotations) .) | nindent 4 }}
  spec:
    serviceAccountName: {{ toYaml .account }}
    enableServiceLinks: false
    {{- with .placement.priorityClassName }}
    # With a low class, the pod is preempted or evicted when its node is in trouble.
    priorityClassName: {{ toYaml . }}
    {{- end }}
    {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
    {{- with get $.placement $field }}{{ dict $field . | toYaml | nindent 4 }}{{ end }}
    {{- end }}
    {{- $secrets := list }}
    {{- range list ($values.global).imagePullSecrets $values.imagePullSecrets $values.image.pullSecrets }}
    {{- range . }}
    {{- $secrets = append $secrets (ternary (dict "name" .) . (kindIs "string" .)) }}
    {{- end }}
    {{- end }}
    {{- with $secrets }}
    imagePullSecrets:
      {{- uniq . | toYaml | nindent 6 }}
    {{- end }}
{{- end }}

{{/* The flags that both workloads have. */}}
{{- define "container-exporter.commonArgs" -}}
- --web.tls
- --web.kube-auth
{{- if ne (int .Values.port) 8080 }}
- --web.listen-address=:{{ .Values.port }}
{{- end }}
{{- if .Values.tls.secretName }}
- --web.tls.cert-file=/tls/tls.crt
- --web.tls.key-file=/tls/tls.key
{{- end }}
{{- with .Values.labels.allow }}
- {{ print "--labels.allow=" (join "," .) | toYaml }}
{{- end }}
{{- if .Values.workloadLabels }}
- --kube.workload-labels
{{- end }}
{{- end }}

{{- define "container-exporter.healthcheck" -}}
exec:
  command: [/bin/container_exporter, healthcheck]
timeoutSeconds: 10
{{- end }}

{{/* The fields that both containers have. */}}
{{- define "container-exporter.commonFields" -}}
{{ include "container-exporter.image" . }}
ports:
  - name: metrics
    containerPort: {{ .Values.port }}
# Starting a process costs more than a scrape does, so the lasting probe is slow.
livenessProbe:
  {{- include "container-exporter.healthcheck" . | nindent 2 }}
  periodSeconds: 60
{{- end }}

{{- define "container-exporter.certificateMount" -}}
- name: tls
  mountPath: /tls
  readOnly: true
{{- end }}

{{- define "container-exporter.certificateVolume" -}}
- name: tls
  secret:
    secretName: {{ .Values.tls.secretName }}
{{- end }}
