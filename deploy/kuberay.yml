# One model on four shards, for the KubeRay operator. docs/shards.md says what to change before you apply it.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: logitd
spec:
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # so that the head gets no shard
      include-dashboard: "false"
      disable-usage-stats: "true"
    template:
      spec:
        enableServiceLinks: false
        automountServiceAccountToken: false
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 10001
          runAsGroup: 10001
          fsGroup: 10001
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-head
            image: &image logitd:ray
            securityContext: &locked
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            env: &access
              - {name: RAY_AUTH_MODE, value: token}
              - name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: {name: logitd-ray, key: token}
            # The operator's own probes need Ray's dashboard, which the image lacks.
            livenessProbe: &head
              tcpSocket: {port: 6379}
              initialDelaySeconds: 30
            readinessProbe: *head
            resources:
              requests: {cpu: 500m, memory: 2Gi}
              limits: {memory: 4Gi}
            volumeMounts: &shared
              - {name: ray, mountPath: /tmp/ray}
              - {name: memory, mountPath: /dev/shm}
              - {name: cache, mountPath: /var/lib/logitd}
          # A driver must run on a Ray node, so it shares this pod's sockets and memory.
          - name: driver
            image: *image
            args:
              - run
              - --bootstrap-servers
              - kafka:9092
              - --topic
              - clicks
              - --state-dir
              - s3://models/clicks
              - --shards
              - "4"
              - --ray-address
              - auto
            securityContext: *locked
            env: *access
            envFrom:
              - secretRef: {name: logitd-settings, optional: true}
            ports:
              - {name: logitd, containerPort: 9464}
            resources:
              requests: {cpu: "2", memory: 2Gi}
              limits: {memory: 6Gi}
            volumeMounts: *shared
        volumes: &volumes
          - {name: ray, emptyDir: {}}
          - {name: memory, emptyDir: {medium: Memory}}
          - {name: cache, emptyDir: {}}
  workerGroupSpecs:
    - groupName: shards
      replicas: 4
      minReplicas: 4
      maxReplicas: 4
      rayStartParams:
        num-cpus: "2"
        node-manager-port: "6380"
      template:
        spec:
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: *user
          containers:
            - name: ray-worker
              image: *image
              securityContext: *locked
              env: *access
              livenessProbe: &node
                tcpSocket: {port: 6380}
                initialDelaySeconds: 30
              readinessProbe: *node
              resources:
                requests: {cpu: "2", memory: 3Gi}
                limits: {memory: 6Gi}
              volumeMounts: *shared
          volumes: *volumes
