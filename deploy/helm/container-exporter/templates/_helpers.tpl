{{- define "container-exporter.labels" -}}
app.kubernetes.io/name: container-exporter
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "container-exporter.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "container-exporter.pullSecrets" -}}
{{- with .Values.image.pullSecrets -}}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "container-exporter.portArg" -}}
{{- if ne (int .Values.port) 8080 }}- --web.listen-address=:{{ .Values.port }}{{ end }}
{{- end }}

{{- define "container-exporter.certificateArgs" -}}
- --web.tls.cert-file=/tls/tls.crt
- --web.tls.key-file=/tls/tls.key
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

{{/* A ServiceAccount and its rights. It takes the root context, a name, what it may list and watch, and what it may only list. */}}
{{- define "container-exporter.account" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace }}
  labels:
    {{- include "container-exporter.labels" .root | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .name }}
  labels:
    {{- include "container-exporter.labels" .root | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: {{ toJson .watched }}
    verbs: [list, watch]
  {{- with .listed }}
  - apiGroups: [""]
    resources: {{ toJson . }}
    verbs: [list]
  {{- end }}
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "container-exporter.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .name }}
    namespace: {{ .root.Release.Namespace }}
{{- end }}

{{/* A headless Service. It takes the root context, a name and a component. */}}
{{- define "container-exporter.service" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace }}
  labels: &labels
    {{- include "container-exporter.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
spec:
  clusterIP: None
  selector: *labels
  ports:
    - name: metrics
      port: {{ .root.Values.port }}
      targetPort: metrics
{{- end }}
