{{- if and .Values.enabled .Values.unscheduledPods.enabled }}
apiVersion: apps/v1
kind: Deployment
{{ include "container-exporter.metadata" (dict "root" . "name" (include "container-exporter.replica" .) "component" "unscheduled-pods") }}
spec:
  # A second replica would report each pod twice.
  replicas: 1
  strategy:
    type: Recreate
  {{- include "container-exporter.workloadSpec" (dict "root" . "component" "unscheduled-pods" "account" (include "container-exporter.replicaAccount" .) "placement" .Values.unscheduledPods) | nindent 2 }}
      containers:
        - name: exporter
          args:
            - --label-mode=kubelet
            - --kube.in-cluster
            - --kube.unscheduled-pods
            {{- include "container-exporter.commonArgs" . | nindent 12 }}
            - --no-containerd.enabled
            - --no-crio.enabled
            - --no-docker.enabled
            - --no-lxc.enabled
            - --no-podman.enabled
            - --cgroups.containers-only
            - --no-cgroups.root
            - --collector.disable-defaults
            - --collector.health
          {{- include "container-exporter.commonFields" . | nindent 10 }}
          resources:
            {{- toYaml .Values.unscheduledPods.resources | nindent 12 }}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            runAsGroup: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
      {{- if .Values.tls.secretName }}
          volumeMounts:
            {{- include "container-exporter.certificateMount" . | nindent 12 }}
      volumes:
        {{- include "container-exporter.certificateVolume" . | nindent 8 }}
      {{- end }}
{{- end }}
