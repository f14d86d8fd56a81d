# reprise in the engine's own container, where it launches the engine, and then again under nsys.
apiVersion: v1
kind: Pod
metadata:
  name: vllm-profile
spec:
  restartPolicy: Never
  initContainers:
    - name: install
      image: reprise
      command: [cp, /usr/local/bin/reprise, /tools/]
      volumeMounts:
        - {name: tools, mountPath: /tools}
  containers:
    - name: engine
      image: vllm/vllm-openai
      command: [/tools/reprise]
      args:
        - replay
        - $(TRACE)
        - --duration=2m
        - --profile
        - --nsys=$(NSYS)
        - --target=vllm=http://127.0.0.1:$(PORT)
        - --output=$(RUNS)
        - --upload-profiles # the pod's disk ends with it
        - --
        - vllm
        - serve
        - Qwen/Qwen3-8B
        - --port=$(PORT)
      env:
        - {name: TRACE, value: "s3://traces/prod"}
        - {name: NSYS, value: /nsight/bin/nsys}
        - {name: PORT, value: "8000"}
        - {name: RUNS, value: "s3://traces/profiled"}
      envFrom:
        - secretRef: {name: s3}
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts:
        - {name: tools, mountPath: /tools}
        - {name: nsight, mountPath: /nsight, readOnly: true}
        - {name: shm, mountPath: /dev/shm}
  volumes:
    - name: tools
      emptyDir: {}
    - name: nsight # where the node has Nsight Systems; or use an image that has it
      hostPath: {path: /opt/nvidia/nsight-systems/2026.1.1, type: Directory}
    - name: shm
      emptyDir: {medium: Memory}
