{{- if and .Values.enabled .Values.rules.enabled }}
{{- /* Without the replica, the alert on its loss could only tell that it was turned off. */}}
{{- $omitted := dict "UnscheduledPodsExporterGone" (not .Values.unscheduledPods.enabled) }}
{{- range list "ContainerCrashLooping" "ContainerWaiting" "ContainerUnhealthy" "PodUnschedulable" "ContainerFailed" "CronJobFailed" "ContainerCPUThrottled" }}
{{- $_ := set $omitted . $.Values.rules.omitMixinOverlap }}
{{- end }}
{{- $omitted = mergeOverwrite $omitted (.Values.rules.disabled | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "container-exporter.metadata" (dict "root" . "name" (include "container-exporter.fullname" .) "labels" .Values.rules.labels) }}
spec:
  # These are the rules of deploy/prometheus/rules.yml, which gives their reasons.
  groups:
    {{- range $group := (.Files.Get "files/rules.yml" | fromYaml).groups }}
    {{- $rules := list }}
    {{- range .rules }}
    {{- if .record }}
    {{- /* It reads its own result, which a further label would double. */}}
    {{- $rules = append $rules . }}
    {{- else if not (get $omitted .alert) }}
    {{- $_ := mergeOverwrite .labels ($.Values.rules.additionalRuleLabels | default dict) }}
    {{- $rules = append $rules . }}
    {{- end }}
    {{- end }}
    {{- with $rules }}{{ set $group "rules" . | list | toYaml | nindent 4 }}{{ end }}
    {{- end }}
{{- end }}
