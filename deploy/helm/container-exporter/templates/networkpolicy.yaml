{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: &labels
    {{- include "container-exporter.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: *labels
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson .Values.networkPolicy.from }}
      ports:
        - port: metrics
          protocol: TCP
{{- end }}
