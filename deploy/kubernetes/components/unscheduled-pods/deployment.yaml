# Generated from deploy/helm/container-exporter by "go test ./deploy -update". DO NOT EDIT.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: container-exporter-unscheduled-pods
  namespace: container-exporter
  labels:
    app.kubernetes.io/component: unscheduled-pods
    app.kubernetes.io/name: container-exporter
spec:
  # A second replica would report each pod twice.
  replicas: 1
  strategy:
    type: Recreate
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: container-exporter
      app.kubernetes.io/component: unscheduled-pods
  template:
    metadata:
      labels:
        app.kubernetes.io/component: unscheduled-pods
        app.kubernetes.io/name: container-exporter
    spec:
      serviceAccountName: container-exporter-unscheduled-pods
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: exporter
          args:
            - --label-mode=kubelet
            - --kube.in-cluster
            - --kube.unscheduled-pods
            - --web.tls
            - --web.kube-auth
            - --no-containerd.enabled
            - --no-crio.enabled
            - --no-docker.enabled
            - --no-lxc.enabled
            - --no-podman.enabled
            - --cgroups.containers-only
            - --no-cgroups.root
            - --collector.disable-defaults
            - --collector.health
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
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 5m
              memory: 32Mi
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
