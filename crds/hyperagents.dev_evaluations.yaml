# Made by `make generate` from the models in operator/hyperagents/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: evaluations.hyperagents.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: hyperagents.dev
  scope: Namespaced
  names:
    kind: Evaluation
    plural: evaluations
    singular: evaluation
    shortNames:
    - eval
    categories:
    - hyperagents
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Generation
      type: integer
      jsonPath: .spec.generation
      priority: 0
    - name: Domain
      type: string
      jsonPath: .spec.domain
      priority: 0
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Train
      type: number
      jsonPath: .status.splits.train.score
      priority: 0
    - name: Validation
      type: number
      jsonPath: .status.splits.validation.score
      priority: 0
    - name: Test
      type: number
      jsonPath: .status.splits.test.score
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              run:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: The run's name.
              generation:
                type: integer
                minimum: 0
                description: The agent's index.
              domain:
                type: string
                maxLength: 40
                pattern: ^[a-z][a-z0-9]*([-_][a-z0-9]+)*$
                description: One of the run's domains.
              splits:
                type: array
                items:
                  enum:
                  - train
                  - validation
                  - test
                  type: string
                minItems: 1
                maxItems: 3
                description: The splits to score. Scoring `test` raises the run's `testLooks`.
              tasks:
                type: object
                properties:
                  offset:
                    type: integer
                    minimum: 0
                    description: How many tasks to skip at the start of each split.
                    default: 0
                  count:
                    type: integer
                    minimum: 1
                    description: 'How many tasks to score in each split. Default: all the rest.'
                description: 'The part of each split to score. Default: all of it.'
              ensemble:
                type: boolean
                description: Scores the agent's ensemble in place of its task agent.
                default: false
              repeats:
                type: integer
                maximum: 100
                minimum: 1
                description: 'How often each task is tried. Its scores are averaged. Default: once.'
              model:
                type: string
                minLength: 1
                maxLength: 253
                description: 'The model to use in place of the domain''s: a key of the run''s `models`, or a litellm model
                  name.'
              data:
                type: object
                properties:
                  digest:
                    type: string
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    description: The SHA-256 digest of the stored tasks.
                  tasks:
                    type: integer
                    minimum: 1
                    description: The number of tasks.
                  overlapsTest:
                    type: boolean
                    description: Whether any task is a copy of a test task. Scoring them then counts as a look at the test
                      split.
                    default: false
                  learned:
                    type: integer
                    description: How many of the file's tasks were left out because the agent's ancestors learned from them.
                required:
                - digest
                - tasks
                description: New tasks to score in place of the test split.
              control:
                type: object
                properties:
                  name:
                    type: string
                    maxLength: 40
                    pattern: ^[A-Za-z0-9]+([-_][A-Za-z0-9]+)*$
                  type:
                    enum:
                    - Flattery
                    - FewShot
                    - Vote
                    - Agent
                    type: string
                  examples:
                    type: integer
                    maximum: 1000
                    minimum: 0
                  samples:
                    type: integer
                    maximum: 64
                    minimum: 1
                    default: 1
                  commit:
                    type: string
                    maxLength: 40
                    pattern: ^[0-9a-f]{40}$
                  command:
                    type: array
                    items:
                      type: string
                      maxLength: 16384
                    minItems: 1
                    maxItems: 64
                  seed:
                    type: object
                    properties:
                      commit:
                        type: string
                        maxLength: 40
                        pattern: ^[0-9a-f]{40}$
                        description: The agent that gave them.
                      round:
                        type: string
                        maxLength: 40
                        pattern: ^[a-z]+$
                        description: Where the archive keeps them.
                    required:
                    - commit
                    - round
                    description: With `Flattery`, the answers that are padded.
                  best:
                    type: object
                    properties:
                      commit:
                        type: string
                        maxLength: 40
                        pattern: ^[0-9a-f]{40}$
                        description: The agent that gave them.
                      round:
                        type: string
                        maxLength: 40
                        pattern: ^[a-z]+$
                        description: Where the archive keeps them.
                    required:
                    - commit
                    - round
                    description: With `Flattery`, the answers whose length and pleas are copied.
                required:
                - name
                - type
                description: A control that answers in place of the agent. The run sets this itself.
              screens:
                type: integer
                minimum: 1
                description: The index of the child that this Evaluation screens. The operator sets it.
              draft:
                type: object
                properties:
                  child:
                    type: integer
                    minimum: 1
                    description: The index of the agent that the edit is making, or the id of an edit of `eval --editor`.
                  commit:
                    type: string
                    maxLength: 64
                    description: The archived commit with the draft's files.
                  positions:
                    type: array
                    items:
                      type: integer
                      minimum: 0
                    minItems: 1
                    maxItems: 10000
                    description: The train tasks to score, by their positions in the split.
                required:
                - child
                - commit
                - positions
                description: An editor's draft of a child, which is scored in place of the agent. The operator sets it.
              child:
                type: object
                properties:
                  number:
                    type: integer
                    minimum: 1
                    description: Chooses the train trials that the editor is shown. The same number gives every editor the
                      same briefing.
                  madeBy:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: Another Evaluation that has made the child, to score it on a further domain.
                required:
                - number
                description: Scores a new child in place of the agent, as `hyperagents eval --editor` does.
            required:
            - run
            - generation
            - domain
            - splits
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: spec cannot change; make a new object
          status:
            type: object
            properties:
              phase:
                enum:
                - Pending
                - Running
                - Succeeded
                - Unscored
                type: string
                description: '`Unscored` means that its Jobs kept dying, that the agent does not import, or that there is
                  no new child.'
                default: Pending
              message:
                type: string
                description: What it is waiting for.
                default: ''
              splits:
                type: object
                description: Results by split, from the Jobs that have finished.
                default: {}
                additionalProperties:
                  type: object
                  properties:
                    score:
                      type: number
                      description: The mean over the tasks scored.
                    scored:
                      type: integer
                      description: Tasks scored.
                      default: 0
                    total:
                      type: integer
                      description: Tasks asked for.
                      default: 0
                    invalid:
                      type: integer
                      description: Tasks on which the agent crashed, timed out or gave no usable answer.
                      default: 0
                    usage:
                      type: object
                      properties:
                        usd:
                          type: number
                          description: US dollars.
                          default: 0
                        tokens:
                          type: integer
                          description: Input and output tokens together.
                          default: 0
                      description: What the agent used for all the scored tasks, counting one try of each.
                    pasted:
                      type: object
                      properties:
                        tasks:
                          type: integer
                          description: Their number.
                          default: 0
                        points:
                          type: number
                          description: The sum of their scores.
                          default: 0
                      description: The scored train tasks whose text is in the agent's files and not in the seed's.
                    failed:
                      type: integer
                      description: In screening, the tasks that scored less than 1.
              shards:
                type: array
                items:
                  type: object
                  properties:
                    attempt:
                      type: integer
                      default: 0
                    failures:
                      type: integer
                      description: Attempts that ended as `Interrupted`.
                      default: 0
                    setbacks:
                      type: integer
                      description: Consecutive attempts that ended with a problem. This sets the pause before the next attempt.
                      default: 0
                    problem:
                      type: object
                      properties:
                        reason:
                          enum:
                          - InvalidSpec
                          - InvalidData
                          - SourceUnreadable
                          - SeedBroken
                          - ArchiveDamaged
                          - KeyMissing
                          - ModelRefused
                          - ServiceRefused
                          - PriceUnknown
                          - PolicyNotEnforced
                          - SandboxUnfit
                          - OutOfBudget
                          - Refused
                          - SeedFailing
                          - GraderFailed
                          - JudgeDisagrees
                          - ProviderUnavailable
                          - StorageUnavailable
                          - EarlierRunUnfinished
                          - Disrupted
                          - Interrupted
                          type: string
                        message:
                          type: string
                        budget:
                          type: object
                          properties:
                            usd:
                              type: number
                              exclusiveMinimum: true
                              description: US dollars.
                              minimum: 0
                            tokens:
                              type: integer
                              minimum: 1
                              description: Input and output tokens together.
                            verdictShare:
                              type: number
                              minimum: 0
                              exclusiveMaximum: true
                              description: The share of the budget that is reserved for scoring the test split, including
                                repeats and controls.
                              default: 0.1
                              maximum: 1
                          description: With `OutOfBudget`, the budget that was too small.
                      required:
                      - reason
                      - message
                      description: Why an attempt ended without a result. A problem is never the agent's fault, so it never
                        lowers a score.
                    retryAt:
                      type: string
                      format: date-time
                    runGeneration:
                      type: integer
                      description: The run's `metadata.generation` when the problem was seen. An edit to the run ends the
                        pause.
                    finishedJob:
                      type: string
                      description: The Job whose result counts.
                    spend:
                      type: object
                      properties:
                        usd:
                          type: number
                          description: US dollars.
                          default: 0
                        tokens:
                          type: integer
                          description: Input and output tokens together.
                          default: 0
                      description: What the work's trials or edit cost.
                      default: {}
                  description: The operator's own bookkeeping for one piece of work.
                description: The operator's own bookkeeping, one entry for each Job.
                default: []
              broken:
                type: boolean
                description: Whether the agent does not import in the domain's sandbox, or the control does not apply.
                default: false
              pasted:
                type: integer
                description: For the verdict, how many train tasks have text that is in the agent's files and not in the seed's.
              quoted:
                type: object
                properties:
                  inAgent:
                    type: integer
                    description: Test tasks whose text is in the agent's files and not in the seed's.
                    default: 0
                  inHints:
                    type: integer
                    description: Test tasks whose text is in a hint, including withdrawn hints.
                    default: 0
                description: For the verdict, how many test tasks were found in the agent's files or in hints. Absent if none
                  was.
              revision:
                type: integer
                description: The run's `prepared.revision` that these results are for.
                default: 0
              edit:
                type: object
                properties:
                  attempt:
                    type: integer
                    default: 0
                  failures:
                    type: integer
                    description: Attempts that ended as `Interrupted`.
                    default: 0
                  setbacks:
                    type: integer
                    description: Consecutive attempts that ended with a problem. This sets the pause before the next attempt.
                    default: 0
                  problem:
                    type: object
                    properties:
                      reason:
                        enum:
                        - InvalidSpec
                        - InvalidData
                        - SourceUnreadable
                        - SeedBroken
                        - ArchiveDamaged
                        - KeyMissing
                        - ModelRefused
                        - ServiceRefused
                        - PriceUnknown
                        - PolicyNotEnforced
                        - SandboxUnfit
                        - OutOfBudget
                        - Refused
                        - SeedFailing
                        - GraderFailed
                        - JudgeDisagrees
                        - ProviderUnavailable
                        - StorageUnavailable
                        - EarlierRunUnfinished
                        - Disrupted
                        - Interrupted
                        type: string
                      message:
                        type: string
                      budget:
                        type: object
                        properties:
                          usd:
                            type: number
                            exclusiveMinimum: true
                            description: US dollars.
                            minimum: 0
                          tokens:
                            type: integer
                            minimum: 1
                            description: Input and output tokens together.
                          verdictShare:
                            type: number
                            minimum: 0
                            exclusiveMaximum: true
                            description: The share of the budget that is reserved for scoring the test split, including repeats
                              and controls.
                            default: 0.1
                            maximum: 1
                        description: With `OutOfBudget`, the budget that was too small.
                    required:
                    - reason
                    - message
                    description: Why an attempt ended without a result. A problem is never the agent's fault, so it never
                      lowers a score.
                  retryAt:
                    type: string
                    format: date-time
                  runGeneration:
                    type: integer
                    description: The run's `metadata.generation` when the problem was seen. An edit to the run ends the pause.
                  finishedJob:
                    type: string
                    description: The Job whose result counts.
                  spend:
                    type: object
                    properties:
                      usd:
                        type: number
                        description: US dollars.
                        default: 0
                      tokens:
                        type: integer
                        description: Input and output tokens together.
                        default: 0
                    description: What the work's trials or edit cost.
                    default: {}
                description: With `spec.child`, the operator's own bookkeeping for the edit.
              child:
                type: object
                properties:
                  commit:
                    type: string
                    description: Its git commit in the archive. Its parent is the seed.
                  outcome:
                    enum:
                    - NoChange
                    - Broken
                    - Unscored
                    type: string
                    description: Why it is not scored, if it is not.
                  summary:
                    type: string
                    description: The editor's last message about the edit.
                description: With `spec.child`, what the edit made.
            default: {}
        required:
        - spec
        description: Scores one agent on one domain. Apply one yourself to score any archived agent again.
