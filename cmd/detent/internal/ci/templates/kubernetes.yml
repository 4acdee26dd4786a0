# Written by "detent ci kubernetes". Edit it freely.
#
# The image must have Go, detent and the project, and start in the project's folder.
# Download the modules and run the tests once when it is built, and the pods start with warm caches.
# "kubectl create -f" starts a run, and "kubectl delete -f" clears it away before the next.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: detent-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: detent-test
spec:
  completionMode: Indexed
  completions: << .Shards >>
  parallelism: << .Shards >>
  backoffLimitPerIndex: 0 # a failed shard is not retried, and does not stop the others
  activeDeadlineSeconds: 7200
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: test
          image: << quote .Image >>
          env:
            - { name: RESULTS, value: /results }
          command:
            - sh
            - -c
            - |
              out="$RESULTS/shard-$JOB_COMPLETION_INDEX"
              mkdir -p "$out"
              (
                set -e
<<- range .Setup >>
                << inPod . >>
<<- end >>
                detent test -shard auto/<< .Shards >> -results "$out/results.json" << .Selection >>
              )
              status=$?
              if [ -d .detent/artifacts ]; then cp -R .detent/artifacts "$out"; fi
              echo "$status" > "$out/status.new" && mv "$out/status.new" "$out/status"
              exit "$status"
          resources:
            requests: { cpu: "2", memory: 2Gi }
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - name: results
          persistentVolumeClaim: { claimName: detent-results }
---
# This waits for the shards, and fails if a test failed, ran twice or never ran.
apiVersion: batch/v1
kind: Job
metadata:
  name: detent-merge
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 7500
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: merge
          image: << quote .Image >>
          env:
            - { name: RESULTS, value: /results }
          command:
            - sh
            - -c
            - |
              failed=0
              for index in<< range $i := .Shards >> << $i >><< end >>; do
                until [ -e "$RESULTS/shard-$index/status" ]; do sleep 5; done
                grep -qx 0 "$RESULTS/shard-$index/status" || failed=1
              done
              detent report -junitfile "$RESULTS/junit.xml" "$RESULTS" && exit "$failed"
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - name: results
          persistentVolumeClaim: { claimName: detent-results }
