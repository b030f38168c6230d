{{/* The name of the DaemonSet, with which every other object's begins. */}}
{{- define "container-exporter.fullname" -}}
{{- .Values.fullnameOverride | default (list .Release.Name .Values.nameOverride | compact | join "-") }}
{{- end }}

{{/* The name of the Deployment for unscheduled pods. */}}
{{- define "container-exporter.replica" -}}
{{- include "container-exporter.fullname" . }}-unscheduled-pods
{{- end }}

{{- define "container-exporter.namespace" -}}
{{- .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{/* The labels that selectors use, which must never change. It takes root, and optionally component. */}}
{{- define "container-exporter.selector" -}}
app.kubernetes.io/name: {{ .root.Values.nameOverride | default "container-exporter" | toYaml }}
app.kubernetes.io/instance: {{ .root.Release.Name | toYaml }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* The labels and annotations of an object or a pod. It takes root, and optionally component, labels and annotations. */}}
{{- define "container-exporter.labelsAndAnnotations" -}}
{{- $selector := include "container-exporter.selector" . | fromYaml -}}
labels:
  {{- merge $selector (.labels | default dict) (.root.Values.commonLabels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* It takes what labelsAndAnnotations does, name, and optionally namespace or isClusterWide. */}}
{{- define "container-exporter.metadata" -}}
metadata:
  name: {{ toYaml .name }}
  {{- if not .isClusterWide }}
  namespace: {{ .namespace | default (include "container-exporter.namespace" .root) | toYaml }}
  {{- end }}
  {{- include "container-exporter.labelsAndAnnotations" . | nindent 2 }}
{{- end }}
