# A small setting that learns to walk on one CPU core: hyperagents domain check manifests/robotics-cpu.yaml --rootfs DIR
# The offline models cannot write a reward. For a run, name real ones and a budget, as in robotics.yaml.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: robotics-cpu}
spec:
  preflight: Strict
  models: {meta: {name: offline}, task: {name: offline}}
  domains:
    - name: robotics
      options:
        device: cpu
        robots: 64
        iterations: 400
        hiddenLayers: [64]
        measureSteps: 400
        repetitions: 1
        testRepetitions: 0
