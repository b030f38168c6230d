{{- if .Values.enabled }}
apiVersion: apps/v1
kind: DaemonSet
{{ include "container-exporter.metadata" (dict "root" . "name" (include "container-exporter.fullname" .) "component" "node" "annotations" .Values.daemonsetAnnotations) }}
spec:
  updateStrategy:
    {{- if eq .Values.updateStrategy.type "OnDelete" }}
    type: OnDelete
    {{- else }}
    {{- toYaml .Values.updateStrategy | nindent 4 }}
    {{- end }}
  {{- include "container-exporter.workloadSpec" (dict "root" . "component" "node" "account" (include "container-exporter.nodeAccount" .) "placement" .Values) | nindent 2 }}
      # Outside the host's PID namespace, cgroups list no processes.
      hostPID: true
      containers:
        - name: exporter
          args:
            - --path.rootfs=/rootfs
            - --kube.in-cluster
            - --node-name=$(NODE_NAME)
            {{- include "container-exporter.commonArgs" . | nindent 12 }}
            - --label-mode={{ .Values.labelMode }}
            - --log.level={{ .Values.logLevel }}
            - --disk.watermark-low={{ .Values.diskWatermarks.low }}
            - --disk.watermark-high={{ .Values.diskWatermarks.high }}
            - --{{ ternary "" "no-" .Values.podCgroups }}cgroups.pods
            {{- range $group, $on := .Values.groups }}
            - --{{ ternary "" "no-" $on }}collector.{{ $group }}
            {{- end }}
            {{- with join "," .Values.metrics.allow }}
            - {{ printf "--metrics.allow=%s" . | toYaml }}
            {{- end }}
            {{- if not (or (join "," .Values.metrics.allow) (contains "--metrics.allow" (join " " .Values.extraArgs))) }}
            {{- range splitList "," (join "," .Values.metrics.defaultDeny) | compact }}
            - {{ printf "--metrics.deny=%s" . | toYaml }}
            {{- end }}
            {{- end }}
            {{- with .Values.metrics.deny }}
            - {{ printf "--metrics.deny=%s" (join "," .) | toYaml }}
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- range $name, $value := .Values.env }}
            - name: {{ quote $name }}
              value: {{ quote $value }}
            {{- end }}
          {{- include "container-exporter.commonFields" . | nindent 10 }}
          # The pod is ready once it has started: a slow readiness probe would hold up rollouts.
          startupProbe:
            {{- include "container-exporter.healthcheck" . | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 60
          # Kernel memory counts too. The default request covers 110 pods, and the limit 10,000 cgroups: see docs/performance.md.
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            # Root owns the runtime's socket.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - DAC_READ_SEARCH # measure other users' writable layers, and list their open files
                - SYS_PTRACE # follow /proc/PID/root to volumes, and tell sockets from files
                - SYSLOG # read the OOM kills in the kernel's log
            seccompProfile:
              type: RuntimeDefault
            # The runtime's profile closes /proc/PID of every process that is under another.
            appArmorProfile:
              type: Unconfined
            # SELinux denies the runtime's socket to an ordinary container.
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            {{- if .Values.tls.secretName }}
            {{- include "container-exporter.certificateMount" . | nindent 12 }}
            {{- end }}
            - name: rootfs
              mountPath: /rootfs
              readOnly: true
              # With HostToContainer, volumes that are mounted later show, and unmounted ones are not held.
              mountPropagation: {{ .Values.mountPropagation }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- if .Values.tls.secretName }}
        {{- include "container-exporter.certificateVolume" . | nindent 8 }}
        {{- end }}
        - name: rootfs
          hostPath:
            path: /
            type: Directory
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
