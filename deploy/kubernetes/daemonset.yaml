# Generated from deploy/helm/container-exporter by "go test ./deploy -update". DO NOT EDIT.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: container-exporter
  namespace: container-exporter
  labels:
    app.kubernetes.io/component: node
    app.kubernetes.io/name: container-exporter
spec:
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
    type: RollingUpdate
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: container-exporter
      app.kubernetes.io/component: node
  template:
    metadata:
      labels:
        app.kubernetes.io/component: node
        app.kubernetes.io/name: container-exporter
    spec:
      serviceAccountName: container-exporter
      enableServiceLinks: false
      # With a low class, the pod is preempted or evicted when its node is in trouble.
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      # Outside the host's PID namespace, cgroups list no processes.
      hostPID: true
      containers:
        - name: exporter
          args:
            - --path.rootfs=/rootfs
            - --kube.in-cluster
            - --node-name=$(NODE_NAME)
            - --web.tls
            - --web.kube-auth
            - --label-mode=$(LABEL_MODE)
            - --log.level=$(LOG_LEVEL)
            - --disk.watermark-low=$(DISK_WATERMARK_LOW)
            - --disk.watermark-high=$(DISK_WATERMARK_HIGH)
            - --no-cgroups.pods
            - --metrics.deny=container_cpu_cfs_throttled_seconds_total
            - --metrics.deny=container_cpu_system_seconds_total
            - --metrics.deny=container_cpu_user_seconds_total
            - --metrics.deny=container_file_descriptors
            - --metrics.deny=container_memory_mapped_file
            - --metrics.deny=container_spec_cpu_*
            - --metrics.deny=container_spec_memory_reservation_limit_bytes
            - --metrics.deny=container_spec_memory_swap_limit_bytes
            - --metrics.deny=container_threads_max
          envFrom:
            - configMapRef:
                name: container-exporter
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          image: container_exporter:0.3.0
          imagePullPolicy: IfNotPresent
          ports:
            - name: metrics
              containerPort: 8080
          # Starting a process costs more than a scrape does, so the lasting probe is slow.
          livenessProbe:
            exec:
              command: [/bin/container_exporter, healthcheck]
            timeoutSeconds: 10
            periodSeconds: 60
          # The pod is ready once it has started: a slow readiness probe would hold up rollouts.
          startupProbe:
            exec:
              command: [/bin/container_exporter, healthcheck]
            timeoutSeconds: 10
            periodSeconds: 2
            failureThreshold: 60
          # Kernel memory counts too. The default request covers 110 pods, and the limit 10,000 cgroups: see docs/performance.md.
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 72Mi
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
            - name: rootfs
              mountPath: /rootfs
              readOnly: true
              # With HostToContainer, volumes that are mounted later show, and unmounted ones are not held.
              mountPropagation: HostToContainer
      volumes:
        - name: rootfs
          hostPath:
            path: /
            type: Directory
