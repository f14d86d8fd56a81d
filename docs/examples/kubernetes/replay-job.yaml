# Four replayers that send one schedule. Each learns its index from JOB_COMPLETION_INDEX.
apiVersion: batch/v1
kind: Job
metadata:
  name: replay
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 0 # a second attempt would miss the start
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: replay
          image: reprise
          args:
            - replay
            - $(TRACE)
            - --shard=4
            - --start-at=$(START_AT)
            - --target=candidate=$(TARGET)
            - --output=$(RUNS)
          env:
            - {name: TRACE, value: "s3://traces/prod"}
            # Set it to a few minutes from now, when all the pods will be ready.
            - {name: START_AT, value: "2026-05-17T14:30:00Z"}
            - {name: TARGET, value: "http://candidate:8000"}
            - {name: RUNS, value: "s3://traces/runs"}
          envFrom:
            - secretRef: {name: s3}
          resources:
            # A limit on CPU would throttle it, and make requests late.
            requests: {cpu: 2, memory: 2Gi}
