# Made by `make generate` from the models in operator/hyperagents/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: generations.hyperagents.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: hyperagents.dev
  scope: Namespaced
  names:
    kind: Generation
    plural: generations
    singular: generation
    shortNames:
    - gen
    categories:
    - hyperagents
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Index
      type: integer
      jsonPath: .spec.index
      priority: 0
    - name: Parent
      type: integer
      jsonPath: .spec.parent
      priority: 0
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Outcome
      type: string
      jsonPath: .status.outcome
      priority: 0
    - name: Score
      type: number
      jsonPath: .status.score
      priority: 0
    - name: Basis
      type: string
      jsonPath: .status.scoreBasis
      priority: 0
    - name: Commit
      type: string
      jsonPath: .status.commit
      priority: 1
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
              index:
                type: integer
                minimum: 0
                description: 0 is the seed.
              parent:
                type: integer
                minimum: 0
                description: The parent's index. The seed has none.
              selector:
                type: integer
                minimum: 0
                description: The agent whose `select_next_parent.py` chose the parent, if one did.
              editorFrom:
                type: integer
                minimum: 0
                description: The agent whose editor makes it, if `search.editorSelection` chose another version than the parent's.
              added:
                type: string
                description: The agent's name in `steering.add`, if a person made it.
              addedCommit:
                type: string
                description: The archived commit with the files that the person gave.
              inherited:
                type: object
                properties:
                  run:
                    type: string
                    description: The earlier run's name.
                  index:
                    type: integer
                    description: The agent's index in that run.
                  isEditorOnly:
                    type: boolean
                    description: Set if only that agent's editor was inherited. It has the seed's task agent, and is never
                      a parent.
                  isSteered:
                    type: boolean
                    description: Set if a person's edit or hint went into it.
                  credit:
                    type: object
                    properties:
                      version:
                        type: string
                        description: The editor's version.
                      children:
                        type: integer
                        description: How many children it made.
                      gained:
                        type: number
                        description: What they gained, in units of a usual gain.
                      paid:
                        type: number
                        description: What they cost, in units of a usual child.
                    required:
                    - version
                    - children
                    - gained
                    - paid
                    description: What its editor has earned so far.
                required:
                - run
                - index
                description: Which agent it was in the run that this run continues. No edit of this run made it.
              number:
                type: integer
                description: In a successor, its index counted from the start of the line of runs. It chooses the tasks to
                  aim at.
            required:
            - run
            - index
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: spec cannot change; make a new object
          status:
            type: object
            properties:
              phase:
                enum:
                - Pending
                - Editing
                - Evaluating
                - Done
                type: string
                description: How far the agent has come.
                default: Pending
              outcome:
                enum:
                - Scored
                - StoppedEarly
                - NoGain
                - NoChange
                - Broken
                - Unscored
                type: string
                description: How it ended. Only `Scored` and `StoppedEarly` agents become parents.
              message:
                type: string
                description: The reason for its outcome, or what it is waiting for.
                default: ''
              score:
                type: number
                description: The mean of its own trials on validation, or on train where a domain has none. A link of a `Chain`
                  has none.
              scoreBasis:
                type: string
                description: '`measured on 60 tasks`, or `estimated from 10 of 60 tasks` if it was not evaluated on them all.'
              rankedBy:
                type: number
                description: 'The figure that the search ranks it by. It is not a measurement: tasks skipped at a gate count
                  as 0.'
              commit:
                type: string
                description: Its git commit in the archive.
              tree:
                type: string
                description: That commit's tree. An agent with the files of an earlier one reuses its results.
              taskFiles:
                type: string
                description: A digest of its files outside `agent.editorPaths`. Agents with the same digest reuse each other's
                  results.
              editor:
                type: string
                description: 'The version of the editor that it has: a digest of its files in `agent.editorPaths`.'
              madeBy:
                type: string
                description: The version of the editor that made it.
              inheritsFrom:
                type: integer
                description: If its edit changed only the editor, the ancestor that last changed the task agent. It has that
                  one's trials.
              changedMetaAgent:
                type: boolean
                description: Whether its edit touched `meta_agent.py` (under DGM `coding_agent.py`), its imports, or `metaCommand`'s
                  files.
              dropped:
                type: string
                description: The changes of its edit that were dropped because they are outside `agent.editablePaths`.
              hinted:
                type: boolean
                description: Whether its edit was given a person's hints.
              summary:
                type: string
                description: The meta agent's last message about the edit, shortened.
              leftNotes:
                type: boolean
                description: Whether its edit left notes for later editors.
              screen:
                type: object
                properties:
                  doublings:
                    type: integer
                    description: How many times the number of tasks was doubled because the parent got them all right.
                    default: 0
                  tasks:
                    type: integer
                    description: The number of tasks. It is 0 until the parent has been evaluated on them.
                    default: 0
                  parent:
                    type: number
                    description: The parent's score on these tasks.
                  child:
                    type: number
                    description: The child's score on these tasks.
                  surveyed:
                    type: integer
                    description: On how many train tasks of each domain the parent was scored, to find failures for the editor.
                  failed:
                    type: integer
                    description: How many of those tasks the parent failed.
                description: With `search.screening`, the results on the tasks that its edit aimed at.
              stages:
                type: integer
                description: Stages finished.
                default: 0
              domains:
                type: object
                description: Raw scores by domain and split.
                default: {}
                additionalProperties:
                  type: object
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
              members:
                type: array
                items:
                  type: integer
                description: The agents whose predictions its ensemble gets.
              ensemble:
                type: object
                description: Its ensemble's scores, if the run scores both the task agent and the ensemble. The better of
                  the two counts.
                default: {}
                additionalProperties:
                  type: object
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
                description: What its edit and its finished stages cost. A Job that was killed is counted only in the run's
                  spend.
                default: {}
              finishedAt:
                type: string
                format: date-time
                description: When it got its outcome.
              revision:
                type: integer
                description: The run's `prepared.revision` that its scores are for.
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
                description: The operator's own bookkeeping for one piece of work.
                default: {}
            default: {}
        required:
        - spec
        description: One agent in a run's archive. The operator makes these.
