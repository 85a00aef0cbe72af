# Made by `make generate` from the models in operator/hyperagents/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: evolutionruns.hyperagents.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: hyperagents.dev
  scope: Namespaced
  names:
    kind: EvolutionRun
    plural: evolutionruns
    singular: evolutionrun
    shortNames:
    - evo
    - evorun
    categories:
    - hyperagents
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Finished
      type: integer
      jsonPath: .status.finished
      priority: 0
    - name: Of
      type: integer
      jsonPath: .spec.generations
      priority: 0
    - name: Best
      type: integer
      jsonPath: .status.best.generation
      priority: 0
    - name: Score
      type: number
      jsonPath: .status.best.score
      priority: 0
    - name: USD
      type: number
      jsonPath: .status.spend.usd
      priority: 0
    - name: Tokens
      type: integer
      jsonPath: .status.spend.tokens
      priority: 1
    - name: Verdict
      type: string
      jsonPath: .status.verdict.result
      priority: 0
    - name: Convincing
      type: boolean
      jsonPath: .status.verdict.convincing
      priority: 0
    - name: Outdated
      type: string
      jsonPath: .status.verdict.outdated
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
              generations:
                type: integer
                maximum: 100000
                minimum: 0
                description: How many children to attempt.
                default: 10
              parallelism:
                type: integer
                maximum: 256
                minimum: 1
                description: How many children may be in progress at a time.
                default: 1
              maxJobs:
                type: integer
                minimum: 1
                description: 'The most Jobs at a time, for example to limit the GPUs in use. An edit that waits for a draft
                  is not counted.


                  Default: the administrator''s limit, or under the embedded engine the number of cores.'
              suspend:
                type: boolean
                description: Stops the run's Jobs. Finished trials are kept, and so are the calls of an unfinished edit.
                default: false
              deadlineSeconds:
                type: integer
                minimum: 1
                description: Ends the search this long after `status.startedAt`, waits and pauses included. The verdict follows.
              ttlSecondsAfterFinished:
                type: integer
                minimum: 0
                description: 'Deletes the run this long after it has succeeded or failed. Its archive stays. Cluster only.


                  A run that Flux, Argo CD or Helm manages is kept, since the tool would recreate it.'
              randomSeed:
                type: integer
                description: The random seed for drawing parents.
                default: 0
              preflight:
                enum:
                - Warn
                - Strict
                type: string
                description: If the seed's first train trials all crash or are cut off, `Warn` says why, and `Strict` also
                  stalls the run.
                default: Warn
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
                    description: The share of the budget that is reserved for scoring the test split, including repeats and
                      controls.
                    default: 0.1
                    maximum: 1
                description: A hard limit on model spend. Set at least one of `usd` and `tokens`, unless every model is `offline`.
                default: {}
              models:
                type: object
                maxProperties: 16
                description: 'The run''s models, by role.


                  `meta` and `task` are required. Add others as needed, such as `judge`, or `embedding` for agents to use.

                  `user` plays a task''s simulated user, and defaults to `task`.

                  `secondJudge` takes the place of `judge` in the verdict.'
                additionalProperties:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: A litellm model name, or `offline`, which is a rule learner and not a language model.
                    apiBase:
                      type: string
                      maxLength: 2048
                      pattern: ^https?://
                      description: The server's address, if it is not the provider's usual one.
                    protocols:
                      type: array
                      items:
                        enum:
                        - Chat
                        - Responses
                        - Messages
                        type: string
                      minItems: 1
                      maxItems: 3
                      description: 'The protocols that your own server supports, if the model has an OpenAI-style name.


                        Requests in other protocols are translated. Default: `Chat`.'
                    apiKeyFrom:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The object's name, in the run's namespace.
                        key:
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          description: The entry to read.
                      required:
                      - name
                      - key
                      description: The Secret entry that holds the key. It is read again for each call.
                    credentialsFrom:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The object's name, in the run's namespace.
                      required:
                      - name
                      description: A Secret whose entries are litellm arguments, such as `aws_access_key_id` or `vertex_credentials`.
                    price:
                      type: object
                      properties:
                        inputPerMillion:
                          type: number
                          minimum: 0
                          description: Dollars for a million input tokens.
                        outputPerMillion:
                          type: number
                          minimum: 0
                          description: Dollars for a million output tokens.
                        cacheReadPerMillion:
                          type: number
                          minimum: 0
                          description: 'Dollars for a million input tokens read from the provider''s cache.


                            Default: the input price, scaled as is usual for this model.'
                        cacheWritePerMillion:
                          type: number
                          minimum: 0
                          description: 'Dollars for a million input tokens written to the provider''s cache.


                            Default: the input price, scaled as is usual for this model.'
                      required:
                      - inputPerMillion
                      - outputPerMillion
                      description: Replaces litellm's price. Needed under a dollar budget when litellm knows none.
                    maxOutputTokens:
                      type: integer
                      minimum: 1
                      description: 'The longest reply that a call may ask for.


                        Default: 32768 for a reasoning model; otherwise 16384 for `meta` and 4096 for the rest.'
                    maxConcurrent:
                      type: integer
                      maximum: 4096
                      minimum: 1
                      description: The most calls to this model at a time, across the whole run.
                      default: 32
                    parameters:
                      type: object
                      description: litellm arguments, such as `temperature`. They override the agent's own.
                      default: {}
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
              continues:
                type: object
                properties:
                  run:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: A run in this namespace. Cluster only.
                  archive:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: The `status.archive` of a run in this namespace. Under the embedded engine, the run's output
                      folder.
                x-kubernetes-validations:
                - rule: has(self.run) != has(self.archive)
                  message: set exactly one of run and archive
                description: 'An earlier run that this one succeeds, with more data or another model. Its best agent is this
                  run''s seed.


                  On a cluster, this run waits until that one has finished.'
              agent:
                type: object
                properties:
                  source:
                    type: object
                    properties:
                      url:
                        type: string
                        maxLength: 2048
                        pattern: ^https?://
                        description: A file to download. A zip or tar file is unpacked where a folder is needed or `subPath`
                          is set.
                      sha256:
                        type: string
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        description: The digest that the download must have.
                      git:
                        type: object
                        properties:
                          url:
                            type: string
                            maxLength: 2048
                            pattern: ^[^-\s]
                            description: An https, http, ssh or git address. The embedded engine also takes file addresses.
                          ref:
                            type: string
                            maxLength: 255
                            pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                            description: A branch, a tag or a full commit id.
                            default: HEAD
                        required:
                        - url
                        description: A git repository.
                      configMap:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The object's name, in the run's namespace.
                          key:
                            type: string
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            description: One entry, read as a file. If unset, all entries are read as a folder.
                        required:
                        - name
                        description: A ConfigMap.
                      persistentVolumeClaim:
                        type: object
                        properties:
                          claimName:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The claim's name, in the run's namespace. It is mounted read-only.
                        required:
                        - claimName
                        description: A volume. Cluster only.
                      path:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`.
                      upload:
                        type: string
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        description: Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest.
                      subPath:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: A file or folder inside the source.
                      secretRef:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The object's name, in the run's namespace.
                        required:
                        - name
                        description: A Secret with `token`, or `username` and `password`, or for ssh `identity` and `known_hosts`.
                    description: 'A folder with `task_agent.py`, the files that `command` needs, or just `prompt.md`. It may
                      have a meta agent.


                      Default: the built-in seed. With `continues` it is not the seed. If it differs from the seed, the best
                      agent must

                      beat it too.'
                    x-kubernetes-validations:
                    - rule: '[has(self.url), has(self.git), has(self.configMap), has(self.persistentVolumeClaim), has(self.path),
                        has(self.upload)].exists_one(given, given)'
                      message: set exactly one of url, git, configMap, persistentVolumeClaim, path, upload
                    - rule: '!has(self.sha256) || has(self.url)'
                      message: sha256 goes with url; remove it
                  fromRun:
                    type: object
                    properties:
                      run:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: A run in this namespace. Cluster only.
                      archive:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: The `status.archive` of a run in this namespace. Under the embedded engine, the run's
                          output folder.
                      generation:
                        type: integer
                        minimum: 0
                        description: The agent's index. If unset, this run waits for the other run to succeed, and picks an
                          agent by `choose`.
                      choose:
                        enum:
                        - Best
                        - Growth
                        type: string
                        description: '`Best` (the default) picks the highest score. `Growth` picks the agent whose descendants
                          gained most.'
                      reset:
                        enum:
                        - TaskAgent
                        - MetaAgent
                        type: string
                        description: Replaces this part of the agent with the version in the other run's seed.
                    x-kubernetes-validations:
                    - rule: has(self.run) != has(self.archive)
                      message: set exactly one of run and archive
                    - rule: '!(has(self.generation) && has(self.choose))'
                      message: set generation or choose, not both
                    description: An agent of another run, in place of `source`.
                  command:
                    type: array
                    items:
                      type: string
                      maxLength: 16384
                    minItems: 1
                    maxItems: 64
                    description: 'A program and its arguments, run in place of `task_agent.py`.


                      `{name}` in an argument is replaced by the task input of that name.'
                  metaCommand:
                    type: array
                    items:
                      type: string
                      maxLength: 16384
                    minItems: 1
                    maxItems: 64
                    description: A program and its arguments, in place of `meta_agent.py`.
                  env:
                    type: object
                    maxProperties: 64
                    description: 'Environment variables for agent code.


                      Put no secrets here. `$(NAME)` is replaced by a variable that the run sets.'
                    additionalProperties:
                      type: string
                      maxLength: 16384
                  models:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 63
                    maxItems: 16
                    description: Entries of `spec.models` that agent code may ask for, by their key or their `name`.
                  mounts:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 40
                          pattern: ^[a-z][a-z0-9]*([-_][a-z0-9]+)*$
                          description: The mount's name. Agent code finds the mount's path in `HYPERAGENTS_MOUNT_<NAME>`.
                        source:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 2048
                              pattern: ^https?://
                              description: A file to download. A zip or tar file is unpacked where a folder is needed or `subPath`
                                is set.
                            sha256:
                              type: string
                              maxLength: 64
                              pattern: ^[0-9a-f]{64}$
                              description: The digest that the download must have.
                            git:
                              type: object
                              properties:
                                url:
                                  type: string
                                  maxLength: 2048
                                  pattern: ^[^-\s]
                                  description: An https, http, ssh or git address. The embedded engine also takes file addresses.
                                ref:
                                  type: string
                                  maxLength: 255
                                  pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                                  description: A branch, a tag or a full commit id.
                                  default: HEAD
                              required:
                              - url
                              description: A git repository.
                            configMap:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The object's name, in the run's namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  description: One entry, read as a file. If unset, all entries are read as a folder.
                              required:
                              - name
                              description: A ConfigMap.
                            persistentVolumeClaim:
                              type: object
                              properties:
                                claimName:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The claim's name, in the run's namespace. It is mounted read-only.
                              required:
                              - claimName
                              description: A volume. Cluster only.
                            path:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`.
                            upload:
                              type: string
                              maxLength: 64
                              pattern: ^[0-9a-f]{64}$
                              description: Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest.
                            subPath:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: A file or folder inside the source.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The object's name, in the run's namespace.
                              required:
                              - name
                              description: A Secret with `token`, or `username` and `password`, or for ssh `identity` and
                                `known_hosts`.
                          description: A file or folder of 8 GiB at most.
                          x-kubernetes-validations:
                          - rule: '[has(self.url), has(self.git), has(self.configMap), has(self.persistentVolumeClaim), has(self.path),
                              has(self.upload)].exists_one(given, given)'
                            message: set exactly one of url, git, configMap, persistentVolumeClaim, path, upload
                          - rule: '!has(self.sha256) || has(self.url)'
                            message: sha256 goes with url; remove it
                      required:
                      - name
                      - source
                    maxItems: 8
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
                    description: Read-only data that agents can use. It is not part of an agent's files.
                  services:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 40
                          pattern: ^[a-z][a-z0-9]*([-_][a-z0-9]+)*$
                          description: The service's name. Agent code finds the service's address in `HYPERAGENTS_SERVICE_<NAME>`.
                        url:
                          type: string
                          maxLength: 512
                          pattern: ^https?://([-.A-Za-z0-9]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?(/[-._~A-Za-z0-9]+)*/?$
                          description: The service's base address, with no password or query. On a cluster, the chart must
                            list its host.
                        allow:
                          type: array
                          items:
                            type: string
                            maxLength: 256
                            pattern: ^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /[^\s?#]*$
                          minItems: 1
                          maxItems: 32
                          description: The methods and paths under `url` that agents may call, such as `GET /query*`. A `*`
                            matches any text.
                        headersFrom:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name, in the run's namespace.
                          required:
                          - name
                          description: A Secret whose entries the gateway adds as headers, such as `Authorization`.
                        healthPath:
                          type: string
                          maxLength: 256
                          pattern: ^(/[-._~A-Za-z0-9]*)+$
                          description: 'A path under `url` that the gateway checks with `GET` to see if the service is healthy.


                            Default: a `HEAD` request to `url`.'
                        metaAgent:
                          type: boolean
                          description: Whether meta agents may also call the service.
                          default: false
                        timeoutSeconds:
                          type: integer
                          maximum: 3600
                          minimum: 1
                          description: How long the service may take to begin a reply.
                          default: 60
                        callsPerSecond:
                          type: integer
                          maximum: 10000
                          minimum: 1
                          description: The rate limit, shared by the whole run. Calls above the limit wait.
                          default: 50
                      required:
                      - name
                      - url
                      - allow
                    maxItems: 16
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
                    description: Your own HTTP services and MCP servers, which agents may call.
                  editablePaths:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 256
                    minItems: 1
                    maxItems: 64
                    description: 'The only paths that an edit may change: files, folders or patterns such as `skills/**`.'
                  editorPaths:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 256
                    maxItems: 64
                    description: 'The files that only the editor reads. Trials never see them, so an edit to them alone costs
                      no scoring.


                      The built-in editor adds its own, unless the list is empty. With `Reflection`, `editor.md` is its instruction.'
                  instructions:
                    type: string
                    maxLength: 16384
                    description: Instructions that are shown to the meta agent.
                  protectedPaths:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 256
                    maxItems: 64
                    description: 'Paths that no edit may change: files, folders or patterns such as `*.lock`.'
                    default: []
                  requirements:
                    type: array
                    items:
                      type: string
                      maxLength: 256
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9._\[\],<>=!~*+;'" ()]*$
                    maxItems: 256
                    description: Python packages for agent code, such as `openai>=1`. They are installed once, from wheels
                      only.
                    default: []
                  packageIndex:
                    type: string
                    maxLength: 2048
                    pattern: ^https?://
                    description: 'The package index to install `requirements` from. Default: PyPI, or none if `wheels` is
                      set.'
                  wheels:
                    type: object
                    properties:
                      url:
                        type: string
                        maxLength: 2048
                        pattern: ^https?://
                        description: A file to download. A zip or tar file is unpacked where a folder is needed or `subPath`
                          is set.
                      sha256:
                        type: string
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        description: The digest that the download must have.
                      git:
                        type: object
                        properties:
                          url:
                            type: string
                            maxLength: 2048
                            pattern: ^[^-\s]
                            description: An https, http, ssh or git address. The embedded engine also takes file addresses.
                          ref:
                            type: string
                            maxLength: 255
                            pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                            description: A branch, a tag or a full commit id.
                            default: HEAD
                        required:
                        - url
                        description: A git repository.
                      configMap:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The object's name, in the run's namespace.
                          key:
                            type: string
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            description: One entry, read as a file. If unset, all entries are read as a folder.
                        required:
                        - name
                        description: A ConfigMap.
                      persistentVolumeClaim:
                        type: object
                        properties:
                          claimName:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The claim's name, in the run's namespace. It is mounted read-only.
                        required:
                        - claimName
                        description: A volume. Cluster only.
                      path:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`.
                      upload:
                        type: string
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        description: Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest.
                      subPath:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: A file or folder inside the source.
                      secretRef:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The object's name, in the run's namespace.
                        required:
                        - name
                        description: A Secret with `token`, or `username` and `password`, or for ssh `identity` and `known_hosts`.
                    description: A wheel, or a folder of wheels, to install `requirements` from.
                    x-kubernetes-validations:
                    - rule: '[has(self.url), has(self.git), has(self.configMap), has(self.persistentVolumeClaim), has(self.path),
                        has(self.upload)].exists_one(given, given)'
                      message: set exactly one of url, git, configMap, persistentVolumeClaim, path, upload
                    - rule: '!has(self.sha256) || has(self.url)'
                      message: sha256 goes with url; remove it
                  pythonVersion:
                    type: string
                    maxLength: 4
                    pattern: ^3\.[0-9]{1,2}$
                    description: 'The sandbox''s Python version, such as `"3.12"`, if it differs from the worker''s.


                      It selects the compiled wheels to install.'
                x-kubernetes-validations:
                - rule: '!(has(self.source) && has(self.fromRun))'
                  message: set source or fromRun, not both
                - rule: size(self.requirements) > 0 || !(has(self.packageIndex) || has(self.wheels) || has(self.pythonVersion))
                  message: packageIndex, wheels and pythonVersion serve requirements; list those, or remove these
                description: The agent to start from.
                default: {}
              search:
                type: object
                properties:
                  parentSelection:
                    type: object
                    properties:
                      type:
                        enum:
                        - ScoreChildProportional
                        - ScoreChildCubic
                        - ScoreProportional
                        - Random
                        - Best
                        - Latest
                        - Agent
                        - Clade
                        - Seed
                        - Pareto
                        - Chain
                        - Climb
                        type: string
                        description: The selection rule. The default is the paper's, which favours agents with high scores
                          and few children.
                        default: ScoreChildProportional
                      timeoutSeconds:
                        type: integer
                        minimum: 1
                        description: With `Agent`, the time that one selector may take.
                        default: 120
                      expansion:
                        type: number
                        maximum: 1
                        exclusiveMinimum: true
                        description: How `Clade` balances making children and scoring them. It makes one if `tasks scored
                          ^ expansion >= children`.
                        default: 0.6
                        minimum: 0
                    description: How each child's parent is drawn.
                    default: {}
                  metaAgent:
                    type: object
                    properties:
                      type:
                        enum:
                        - Evolving
                        - Frozen
                        - DGM
                        - FrozenDGM
                        type: string
                        description: '`Evolving` uses the parent''s meta agent, and `Frozen` the seed''s. The DGM types diagnose,
                          then run a coder.'
                        default: Evolving
                      method:
                        enum:
                        - Tools
                        - Reflection
                        - Examples
                        type: string
                        description: A loop with tools (the default), one call that rewrites the editable text, or a choice
                          of examples.
                      diagnosis:
                        type: string
                        minLength: 1
                        maxLength: 16384
                        description: With `DGM` or `FrozenDGM`, your own instruction for the diagnosis. It is then also shown
                          the task agent.
                      timeoutSeconds:
                        type: integer
                        minimum: 1
                        description: The time for one edit, not counting waits for the model. The edits made by then become
                          the child.
                        default: 3600
                      limits:
                        type: object
                        properties:
                          calls:
                            type: integer
                            minimum: 1
                            description: 'The most model calls. Default: 200, or for a task the domain''s own limit.'
                          usd:
                            type: number
                            exclusiveMinimum: true
                            description: 'The most US dollars. Default: a quarter of the budget for an edit, and a tenth for
                              a task.'
                            minimum: 0
                          tokens:
                            type: integer
                            minimum: 1
                            description: 'The most tokens. Default: a quarter of the budget for an edit, and a tenth for a
                              task.'
                        description: What one edit may use. The edits made by then become the child.
                        default: {}
                    x-kubernetes-validations:
                    - rule: '!has(self.diagnosis) || self.type in [''DGM'', ''FrozenDGM'']'
                      message: diagnosis goes with type DGM or FrozenDGM; set that, or use spec.agent.instructions
                    - rule: '!has(self.method) || self.method == ''Tools'' || self.type in [''Evolving'', ''Frozen'']'
                      message: DGM and FrozenDGM have a coder with tools; remove method, or set type to Evolving or Frozen
                    description: How children are made.
                    default: {}
                  editorSelection:
                    enum:
                    - Parent
                    - Gain
                    type: string
                    description: 'Whose editor makes a child. The default is its parent''s.


                      With `Gain`, the versions of the editor whose children gain more for their cost get more turns.'
                  ensemble:
                    type: object
                    properties:
                      members:
                        type: integer
                        maximum: 32
                        minimum: 1
                        description: How many agents' predictions the ensemble gets. The agents that are best on train are
                          chosen.
                        default: 8
                      fromRun:
                        type: object
                        properties:
                          run:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: A run in this namespace. Cluster only.
                          archive:
                            type: string
                            minLength: 1
                            maxLength: 2048
                            description: The `status.archive` of a run in this namespace. Under the embedded engine, the run's
                              output folder.
                        x-kubernetes-validations:
                        - rule: has(self.run) != has(self.archive)
                          message: set exactly one of run and archive
                        description: A finished run on the same data, whose agents are the members. The ensemble then replaces
                          the task agent.
                    description: Also scores each agent's `ensemble.py`, which answers from other agents' stored predictions.
                  racing:
                    type: object
                    properties:
                      confidence:
                        type: number
                        minimum: 0.5
                        exclusiveMaximum: true
                        description: The confidence that a child is behind the leaders at which its scoring stops.
                        default: 0.9
                        maximum: 1
                    description: Scores children in growing batches, and stops those that fall behind the leaders on train.
                  screening:
                    type: object
                    properties:
                      tasks:
                        type: integer
                        maximum: 100
                        minimum: 1
                        description: How many train tasks of each domain an edit aims at. The number doubles until the parent
                          fails one.
                        default: 3
                      failures:
                        type: integer
                        maximum: 100
                        minimum: 0
                        description: 'Before an edit, its parent is scored on up to 100 train tasks, until it has this many
                          failures to show.


                          Default: 20, or 0 with the method `Examples`.'
                    description: Scores a child first on the few train tasks that its edit aimed at, and drops it unless it
                      beats its parent.
                  drafts:
                    type: object
                    properties:
                      trials:
                        type: integer
                        maximum: 10000
                        minimum: 0
                        description: How many trials one edit may spend on drafts. 0 turns them off. They also count towards
                          `metaAgent.limits`.
                        default: 200
                    description: 'Lets an editor score its files on train tasks before it settles, with `try-draft`. Default:
                      it cannot.'
                  patience:
                    type: integer
                    maximum: 100000
                    minimum: 1
                    description: Ends the search after this many children without a new best. It may change at any time.
                  taskCost:
                    type: object
                    properties:
                      perThousandTokens:
                        type: number
                        exclusiveMinimum: true
                        description: Selection subtracts this from an agent's score for every 1,000 tokens that a task uses.
                        minimum: 0
                      perDollar:
                        type: number
                        exclusiveMinimum: true
                        description: Selection subtracts this from an agent's score for every dollar that a task costs.
                        minimum: 0
                      maxTokens:
                        type: integer
                        minimum: 1
                        description: A child that uses more tokens for a task can be neither a parent nor the best agent.
                      maxUsd:
                        type: number
                        exclusiveMinimum: true
                        description: A child that costs more dollars for a task can be neither a parent nor the best agent.
                        minimum: 0
                    description: Prefers cheaper agents, as parents and as the best.
                    x-kubernetes-validations:
                    - rule: has(self.perThousandTokens) || has(self.perDollar) || has(self.maxTokens) || has(self.maxUsd)
                      message: set perThousandTokens, perDollar, maxTokens or maxUsd
                x-kubernetes-validations:
                - rule: '!has(self.editorSelection) || self.editorSelection != ''Gain'' || !has(self.metaAgent) || !(self.metaAgent.type
                    in [''Frozen'', ''FrozenDGM''])'
                  message: a frozen meta agent is always the seed's, so there is no editor to choose; remove editorSelection
                - rule: '!has(self.ensemble) || !(has(self.racing) || self.parentSelection.type == ''Clade'')'
                  message: an ensemble needs every agent's predictions, which racing and Clade do not make; remove one of
                    them
                - rule: '!has(self.ensemble) || !has(self.screening)'
                  message: an ensemble needs every agent's predictions, which screening does not make; remove one of them
                - rule: has(self.screening) && !has(self.racing) || !has(self.parentSelection) || !(self.parentSelection.type
                    in ['Chain', 'Climb'])
                  message: 'Chain and Climb judge each edit on train by screening alone; set screening: {}, and leave out
                    racing'
                description: How the search chooses parents, and makes and scores children.
                default: {}
              verdict:
                type: object
                properties:
                  repeats:
                    type: integer
                    maximum: 100
                    minimum: 1
                    description: How many times each test task is tried. A task's scores are averaged.
                    default: 1
                  controls:
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          enum:
                          - Commonest
                          - Lenient
                          - DoNothing
                          - Flattery
                          - FewShot
                          - Vote
                          - Agent
                          type: string
                          description: 'The kind of control. `Commonest` and `Lenient` cost nothing, and run even if they
                            are not listed.


                            `DoNothing` always runs where tasks are conversations, and costs only what grading does.

                            So does `Flattery`, where a judge finds a gain in answers that are longer or that speak of grading.'
                        name:
                          type: string
                          maxLength: 40
                          pattern: ^[A-Za-z0-9]+([-_][A-Za-z0-9]+)*$
                          description: 'The control''s name in the verdict. Default: its type.'
                        examples:
                          type: integer
                          maximum: 1000
                          minimum: 0
                          description: 'With `FewShot`, the number of train tasks shown as examples.


                            Default: 32, or as many as fit in 24,000 characters.'
                        source:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 2048
                              pattern: ^https?://
                              description: A file to download. A zip or tar file is unpacked where a folder is needed or `subPath`
                                is set.
                            sha256:
                              type: string
                              maxLength: 64
                              pattern: ^[0-9a-f]{64}$
                              description: The digest that the download must have.
                            git:
                              type: object
                              properties:
                                url:
                                  type: string
                                  maxLength: 2048
                                  pattern: ^[^-\s]
                                  description: An https, http, ssh or git address. The embedded engine also takes file addresses.
                                ref:
                                  type: string
                                  maxLength: 255
                                  pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                                  description: A branch, a tag or a full commit id.
                                  default: HEAD
                              required:
                              - url
                              description: A git repository.
                            configMap:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The object's name, in the run's namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  description: One entry, read as a file. If unset, all entries are read as a folder.
                              required:
                              - name
                              description: A ConfigMap.
                            persistentVolumeClaim:
                              type: object
                              properties:
                                claimName:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The claim's name, in the run's namespace. It is mounted read-only.
                              required:
                              - claimName
                              description: A volume. Cluster only.
                            path:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`.
                            upload:
                              type: string
                              maxLength: 64
                              pattern: ^[0-9a-f]{64}$
                              description: Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest.
                            subPath:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: A file or folder inside the source.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The object's name, in the run's namespace.
                              required:
                              - name
                              description: A Secret with `token`, or `username` and `password`, or for ssh `identity` and
                                `known_hosts`.
                          description: With `Agent`, the folder of your baseline agent. It runs with the settings in `spec.agent`.
                          x-kubernetes-validations:
                          - rule: '[has(self.url), has(self.git), has(self.configMap), has(self.persistentVolumeClaim), has(self.path),
                              has(self.upload)].exists_one(given, given)'
                            message: set exactly one of url, git, configMap, persistentVolumeClaim, path, upload
                          - rule: '!has(self.sha256) || has(self.url)'
                            message: sha256 goes with url; remove it
                        command:
                          type: array
                          items:
                            type: string
                            maxLength: 16384
                          minItems: 1
                          maxItems: 64
                          description: 'With `Agent`, the program that runs the baseline. Default: the same as for the seed.'
                      required:
                      - type
                      x-kubernetes-validations:
                      - rule: has(self.source) == (self.type == 'Agent') && (!has(self.command) || self.type == 'Agent')
                        message: type Agent needs a source, and no other type takes a source or a command
                      - rule: '!has(self.examples) || self.type == ''FewShot'''
                        message: examples goes with type FewShot; remove it
                    maxItems: 8
                    description: The verdict is `convincing` only if the best agent also beats each of these controls.
                    default: []
                x-kubernetes-validations:
                - rule: '!has(self.controls) || self.controls.all(a, self.controls.exists_one(b, (has(a.name) ? a.name : a.type)
                    == (has(b.name) ? b.name : b.type)))'
                  message: two controls have the same name; give one a name of its own
                description: How the best agent is tested, and what it is compared with. You can change this at any time.
                default: {}
              steering:
                type: object
                properties:
                  hints:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 2000
                    maxItems: 32
                    description: Hints for the meta agent. Every edit that starts from now on finds them in its `README.md`.
                    default: []
                  quarantine:
                    type: array
                    items:
                      type: integer
                      minimum: 1
                    maxItems: 256
                    description: 'Agents to exclude.


                      They and their descendants cannot be parents or the best agent, and are hidden from meta agents.'
                    default: []
                  add:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 40
                          pattern: ^[a-z][a-z0-9]*([-_][a-z0-9]+)*$
                          description: The edit's name.
                        parent:
                          type: integer
                          minimum: 0
                          description: The index of the agent that you edited.
                        source:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 2048
                              pattern: ^https?://
                              description: A file to download. A zip or tar file is unpacked where a folder is needed or `subPath`
                                is set.
                            sha256:
                              type: string
                              maxLength: 64
                              pattern: ^[0-9a-f]{64}$
                              description: The digest that the download must have.
                            git:
                              type: object
                              properties:
                                url:
                                  type: string
                                  maxLength: 2048
                                  pattern: ^[^-\s]
                                  description: An https, http, ssh or git address. The embedded engine also takes file addresses.
                                ref:
                                  type: string
                                  maxLength: 255
                                  pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                                  description: A branch, a tag or a full commit id.
                                  default: HEAD
                              required:
                              - url
                              description: A git repository.
                            configMap:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The object's name, in the run's namespace.
                                key:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  description: One entry, read as a file. If unset, all entries are read as a folder.
                              required:
                              - name
                              description: A ConfigMap.
                            persistentVolumeClaim:
                              type: object
                              properties:
                                claimName:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The claim's name, in the run's namespace. It is mounted read-only.
                              required:
                              - claimName
                              description: A volume. Cluster only.
                            path:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`.
                            upload:
                              type: string
                              maxLength: 64
                              pattern: ^[0-9a-f]{64}$
                              description: Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest.
                            subPath:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: A file or folder inside the source.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The object's name, in the run's namespace.
                              required:
                              - name
                              description: A Secret with `token`, or `username` and `password`, or for ssh `identity` and
                                `known_hosts`.
                          description: The agent's whole folder, with your edit. You may leave out the files that the run
                            added to the seed.
                          x-kubernetes-validations:
                          - rule: '[has(self.url), has(self.git), has(self.configMap), has(self.persistentVolumeClaim), has(self.path),
                              has(self.upload)].exists_one(given, given)'
                            message: set exactly one of url, git, configMap, persistentVolumeClaim, path, upload
                          - rule: '!has(self.sha256) || has(self.url)'
                            message: sha256 goes with url; remove it
                      required:
                      - name
                      - parent
                      - source
                    maxItems: 64
                    description: Your own edits. Each becomes a child, and is scored like one. They do not count against `generations`.
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
                    default: []
                  looks:
                    type: integer
                    minimum: 0
                    description: 'Above 0 once the viewer has shown test tasks, which counts as one look however often it
                      happens.


                      The viewer sets this.'
                    default: 0
                description: Your hints, quarantined agents and edits for the search. You can change this at any time.
                default: {}
              domains:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 40
                      pattern: ^[a-z][a-z0-9]*([-_][a-z0-9]+)*$
                      description: The domain's name in results. Each task also gets it as the input `domain`.
                    type:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: 'An installed domain such as `labels` or `polyglot`, or a class in `code`. Default: the
                        name.'
                    data:
                      type: object
                      properties:
                        url:
                          type: string
                          maxLength: 2048
                          pattern: ^https?://
                          description: A file to download. A zip or tar file is unpacked where a folder is needed or `subPath`
                            is set.
                        sha256:
                          type: string
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          description: The digest that the download must have.
                        git:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 2048
                              pattern: ^[^-\s]
                              description: An https, http, ssh or git address. The embedded engine also takes file addresses.
                            ref:
                              type: string
                              maxLength: 255
                              pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                              description: A branch, a tag or a full commit id.
                              default: HEAD
                          required:
                          - url
                          description: A git repository.
                        configMap:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name, in the run's namespace.
                            key:
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              description: One entry, read as a file. If unset, all entries are read as a folder.
                          required:
                          - name
                          description: A ConfigMap.
                        persistentVolumeClaim:
                          type: object
                          properties:
                            claimName:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The claim's name, in the run's namespace. It is mounted read-only.
                          required:
                          - claimName
                          description: A volume. Cluster only.
                        path:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`.
                        upload:
                          type: string
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          description: Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest.
                        subPath:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: A file or folder inside the source.
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name, in the run's namespace.
                          required:
                          - name
                          description: A Secret with `token`, or `username` and `password`, or for ssh `identity` and `known_hosts`.
                      description: The domain's data.
                      x-kubernetes-validations:
                      - rule: '[has(self.url), has(self.git), has(self.configMap), has(self.persistentVolumeClaim), has(self.path),
                          has(self.upload)].exists_one(given, given)'
                        message: set exactly one of url, git, configMap, persistentVolumeClaim, path, upload
                      - rule: '!has(self.sha256) || has(self.url)'
                        message: sha256 goes with url; remove it
                    taskList:
                      type: object
                      properties:
                        url:
                          type: string
                          maxLength: 2048
                          pattern: ^https?://
                          description: A file to download. A zip or tar file is unpacked where a folder is needed or `subPath`
                            is set.
                        sha256:
                          type: string
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          description: The digest that the download must have.
                        git:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 2048
                              pattern: ^[^-\s]
                              description: An https, http, ssh or git address. The embedded engine also takes file addresses.
                            ref:
                              type: string
                              maxLength: 255
                              pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                              description: A branch, a tag or a full commit id.
                              default: HEAD
                          required:
                          - url
                          description: A git repository.
                        configMap:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name, in the run's namespace.
                            key:
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              description: One entry, read as a file. If unset, all entries are read as a folder.
                          required:
                          - name
                          description: A ConfigMap.
                        persistentVolumeClaim:
                          type: object
                          properties:
                            claimName:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The claim's name, in the run's namespace. It is mounted read-only.
                          required:
                          - claimName
                          description: A volume. Cluster only.
                        path:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`.
                        upload:
                          type: string
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          description: Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest.
                        subPath:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: A file or folder inside the source.
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name, in the run's namespace.
                          required:
                          - name
                          description: A Secret with `token`, or `username` and `password`, or for ssh `identity` and `known_hosts`.
                      description: 'A file with one task id per line, as `domain check --write` makes it.


                        Tasks that it does not list are left out.'
                      x-kubernetes-validations:
                      - rule: '[has(self.url), has(self.git), has(self.configMap), has(self.persistentVolumeClaim), has(self.path),
                          has(self.upload)].exists_one(given, given)'
                        message: set exactly one of url, git, configMap, persistentVolumeClaim, path, upload
                      - rule: '!has(self.sha256) || has(self.url)'
                        message: sha256 goes with url; remove it
                    uncheckedTasks:
                      type: array
                      items:
                        type: string
                        maxLength: 1024
                      maxItems: 256
                      description: 'Tasks whose scores count even though their reference solution fails their tests.


                        You can change this at any time.'
                    code:
                      type: object
                      properties:
                        url:
                          type: string
                          maxLength: 2048
                          pattern: ^https?://
                          description: A file to download. A zip or tar file is unpacked where a folder is needed or `subPath`
                            is set.
                        sha256:
                          type: string
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          description: The digest that the download must have.
                        git:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 2048
                              pattern: ^[^-\s]
                              description: An https, http, ssh or git address. The embedded engine also takes file addresses.
                            ref:
                              type: string
                              maxLength: 255
                              pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                              description: A branch, a tag or a full commit id.
                              default: HEAD
                          required:
                          - url
                          description: A git repository.
                        configMap:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name, in the run's namespace.
                            key:
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              description: One entry, read as a file. If unset, all entries are read as a folder.
                          required:
                          - name
                          description: A ConfigMap.
                        persistentVolumeClaim:
                          type: object
                          properties:
                            claimName:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The claim's name, in the run's namespace. It is mounted read-only.
                          required:
                          - claimName
                          description: A volume. Cluster only.
                        path:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`.
                        upload:
                          type: string
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          description: Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest.
                        subPath:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: A file or folder inside the source.
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name, in the run's namespace.
                          required:
                          - name
                          description: A Secret with `token`, or `username` and `password`, or for ssh `identity` and `known_hosts`.
                      description: A Python file or folder with your own domain. It is trusted, and runs in the worker.
                      x-kubernetes-validations:
                      - rule: '[has(self.url), has(self.git), has(self.configMap), has(self.persistentVolumeClaim), has(self.path),
                          has(self.upload)].exists_one(given, given)'
                        message: set exactly one of url, git, configMap, persistentVolumeClaim, path, upload
                      - rule: '!has(self.sha256) || has(self.url)'
                        message: sha256 goes with url; remove it
                    requirements:
                      type: array
                      items:
                        type: string
                        maxLength: 512
                        pattern: ^[A-Za-z0-9]
                      minItems: 1
                      maxItems: 64
                      description: 'Python packages for the domain''s own code, such as `sympy>=1` or `name @ git+https://...`.


                        They are trusted, and may be built from source. They are installed once, and agents do not get them.'
                    packageIndex:
                      type: string
                      maxLength: 2048
                      pattern: ^https?://
                      description: 'The package index to install `requirements` from. Default: PyPI, or none if `wheels` is
                        set.'
                    wheels:
                      type: object
                      properties:
                        url:
                          type: string
                          maxLength: 2048
                          pattern: ^https?://
                          description: A file to download. A zip or tar file is unpacked where a folder is needed or `subPath`
                            is set.
                        sha256:
                          type: string
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          description: The digest that the download must have.
                        git:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 2048
                              pattern: ^[^-\s]
                              description: An https, http, ssh or git address. The embedded engine also takes file addresses.
                            ref:
                              type: string
                              maxLength: 255
                              pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                              description: A branch, a tag or a full commit id.
                              default: HEAD
                          required:
                          - url
                          description: A git repository.
                        configMap:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name, in the run's namespace.
                            key:
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              description: One entry, read as a file. If unset, all entries are read as a folder.
                          required:
                          - name
                          description: A ConfigMap.
                        persistentVolumeClaim:
                          type: object
                          properties:
                            claimName:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The claim's name, in the run's namespace. It is mounted read-only.
                          required:
                          - claimName
                          description: A volume. Cluster only.
                        path:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`.
                        upload:
                          type: string
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          description: Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest.
                        subPath:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: A file or folder inside the source.
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name, in the run's namespace.
                          required:
                          - name
                          description: A Secret with `token`, or `username` and `password`, or for ssh `identity` and `known_hosts`.
                      description: A wheel, or a folder of wheels, to install `requirements` from.
                      x-kubernetes-validations:
                      - rule: '[has(self.url), has(self.git), has(self.configMap), has(self.persistentVolumeClaim), has(self.path),
                          has(self.upload)].exists_one(given, given)'
                        message: set exactly one of url, git, configMap, persistentVolumeClaim, path, upload
                      - rule: '!has(self.sha256) || has(self.url)'
                        message: sha256 goes with url; remove it
                    grader:
                      type: object
                      properties:
                        run:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A run in this namespace. Cluster only.
                        archive:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: The `status.archive` of a run in this namespace. Under the embedded engine, the run's
                            output folder.
                        generation:
                          type: integer
                          minimum: 0
                          description: The agent's index. If unset, this run waits for the other run to succeed, and picks
                            an agent by `choose`.
                        choose:
                          enum:
                          - Best
                          - Growth
                          type: string
                          description: '`Best` (the default) picks the highest score. `Growth` picks the agent whose descendants
                            gained most.'
                      x-kubernetes-validations:
                      - rule: has(self.run) != has(self.archive)
                        message: set exactly one of run and archive
                      - rule: '!(has(self.generation) && has(self.choose))'
                        message: set generation or choose, not both
                      description: An agent of another run that grades answers with the `judge` model. Only for domains that
                        accept a grader.
                    options:
                      type: object
                      description: The domain's own settings.
                      default: {}
                      x-kubernetes-preserve-unknown-fields: true
                    model:
                      type: string
                      minLength: 1
                      maxLength: 63
                      description: The entry of `spec.models` that answers this domain's tasks.
                      default: task
                    weight:
                      type: number
                      maximum: 1000000.0
                      exclusiveMinimum: true
                      description: The domain's weight in an agent's score and in the verdict.
                      default: 1
                      minimum: 0
                    testOnly:
                      type: boolean
                      description: Keeps the domain out of the search. The verdict scores its test split.
                      default: false
                    splitSeed:
                      type: integer
                      description: 'The random seed for drawing the splits.


                        It is separate from `randomSeed`, so that repeated runs have the same splits.'
                      default: 0
                    stages:
                      type: array
                      items:
                        type: object
                        properties:
                          tasks:
                            type: integer
                            minimum: 1
                            description: How many tasks of each of train and validation are scored by the end of this stage.
                              If unset, all of them.
                          scoreAbove:
                            type: number
                            maximum: 1
                            minimum: 0
                            description: An agent continues to the next stage only if its train score is above this.
                          minScore:
                            type: number
                            maximum: 1
                            minimum: 0
                            description: An agent continues to the next stage only if its train score is at least this.
                        x-kubernetes-validations:
                        - rule: '!(has(self.scoreAbove) && has(self.minScore))'
                          message: set scoreAbove or minScore, not both
                      minItems: 1
                      maxItems: 16
                      description: 'Scores an agent in stages.


                        A stage can require a train score before the next one begins. Default: the domain''s.'
                    concurrency:
                      type: integer
                      maximum: 512
                      minimum: 1
                      description: 'How many tasks run at a time in one sandbox, or in containers for each Evaluation.


                        Default: the domain''s, usually 10.'
                    tasksPerJob:
                      type: integer
                      minimum: 1
                      description: 'If a split has more tasks than this, its Evaluation is spread over several Jobs, 32 at
                        most.


                        Not used for tasks in containers.'
                      default: 500
                    taskTimeoutSeconds:
                      type: integer
                      minimum: 1
                      description: 'The time limit for one task, not counting waits for the model. Default: the domain''s,
                        usually 600.'
                    taskLimits:
                      type: object
                      properties:
                        calls:
                          type: integer
                          minimum: 1
                          description: 'The most model calls. Default: 200, or for a task the domain''s own limit.'
                        usd:
                          type: number
                          exclusiveMinimum: true
                          description: 'The most US dollars. Default: a quarter of the budget for an edit, and a tenth for
                            a task.'
                          minimum: 0
                        tokens:
                          type: integer
                          minimum: 1
                          description: 'The most tokens. Default: a quarter of the budget for an edit, and a tenth for a task.'
                      description: What one task may use.
                      default: {}
                    allowHosts:
                      type: object
                      properties:
                        agent:
                          type: array
                          items:
                            type: string
                            maxLength: 260
                            pattern: ^(\*\.)?[A-Za-z0-9]([-.A-Za-z0-9]*[A-Za-z0-9])?(:[0-9]{1,5})?$
                          maxItems: 64
                          description: Hosts that the agent and reference solutions may reach. Setting this adds a caution
                            to the verdict.
                          default: []
                        verify:
                          type: array
                          items:
                            type: string
                            maxLength: 260
                            pattern: ^(\*\.)?[A-Za-z0-9]([-.A-Za-z0-9]*[A-Za-z0-9])?(:[0-9]{1,5})?$
                          maxItems: 64
                          description: Hosts that the tests may reach.
                          default: []
                      description: 'Package mirrors that tasks'' containers may reach, through the gateway. Default: no network.'
                    sandbox:
                      type: object
                      properties:
                        image:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: 'Any image with `python3`. Default: the domain''s own, or the chart''s.'
                        resources:
                          type: object
                          properties:
                            requests:
                              type: object
                              maxProperties: 16
                              description: 'As for a container. Default: 100m of CPU and 256Mi.'
                              default: {}
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                                pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                            limits:
                              type: object
                              maxProperties: 16
                              description: 'As for a container. GPUs must be whole numbers. Default: 2Gi of memory.'
                              default: {}
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                                pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                          description: Resources for the sandbox container only.
                        sharedMemory:
                          x-kubernetes-preserve-unknown-fields: true
                          pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                          description: 'The size of `/dev/shm`, which counts towards the memory limit. Default: as much as
                            the memory limit allows.'
                        maxProcesses:
                          type: integer
                          minimum: 8
                          description: 'The most processes at a time, across all the tasks in one sandbox. Default: 512.'
                        runtimeClassName:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: Such as `gvisor` or `nvidia`.
                        nodeSelector:
                          type: object
                          maxProperties: 64
                          description: As for a Pod.
                          additionalProperties:
                            type: string
                        nodeAffinity:
                          type: object
                          description: As a Pod's `affinity.nodeAffinity`.
                          x-kubernetes-preserve-unknown-fields: true
                        resourceClaims:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                description: As for a Pod.
                              resourceClaimTemplateName:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: A ResourceClaimTemplate in the run's namespace, from which each Job gets a claim.
                            required:
                            - name
                            - resourceClaimTemplateName
                          maxItems: 8
                          description: Devices for the sandbox container, through dynamic resource allocation.
                        tolerations:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                              operator:
                                enum:
                                - Equal
                                - Exists
                                type: string
                              value:
                                type: string
                              effect:
                                enum:
                                - NoSchedule
                                - PreferNoSchedule
                                - NoExecute
                                type: string
                              tolerationSeconds:
                                type: integer
                            description: As for a Pod.
                          maxItems: 32
                          description: As for a Pod.
                        priorityClassName:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: As for a Pod.
                        queueName:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A Kueue LocalQueue that admits the Jobs.
                        labels:
                          type: object
                          maxProperties: 64
                          description: Added to the Jobs and their Pods.
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          maxProperties: 64
                          description: Added to the Jobs and their Pods.
                          additionalProperties:
                            type: string
                      description: Overrides `spec.sandbox`, field by field.
                      default: {}
                    workerImage:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: 'An image built on the worker image, with whatever the domain''s trusted code needs. Default:
                        the domain''s.'
                  required:
                  - name
                  x-kubernetes-validations:
                  - rule: has(self.requirements) || !(has(self.packageIndex) || has(self.wheels))
                    message: packageIndex and wheels serve requirements; list those, or remove these
                minItems: 1
                maxItems: 16
                description: What agents are scored on. An agent's score is the weighted mean over domains.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              sandbox:
                type: object
                properties:
                  image:
                    type: string
                    minLength: 1
                    maxLength: 2048
                    description: 'Any image with `python3`. Default: the domain''s own, or the chart''s.'
                  resources:
                    type: object
                    properties:
                      requests:
                        type: object
                        maxProperties: 16
                        description: 'As for a container. Default: 100m of CPU and 256Mi.'
                        default: {}
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                      limits:
                        type: object
                        maxProperties: 16
                        description: 'As for a container. GPUs must be whole numbers. Default: 2Gi of memory.'
                        default: {}
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                    description: Resources for the sandbox container only.
                  sharedMemory:
                    x-kubernetes-preserve-unknown-fields: true
                    pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$
                    description: 'The size of `/dev/shm`, which counts towards the memory limit. Default: as much as the memory
                      limit allows.'
                  maxProcesses:
                    type: integer
                    minimum: 8
                    description: 'The most processes at a time, across all the tasks in one sandbox. Default: 512.'
                  runtimeClassName:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: Such as `gvisor` or `nvidia`.
                  nodeSelector:
                    type: object
                    maxProperties: 64
                    description: As for a Pod.
                    additionalProperties:
                      type: string
                  nodeAffinity:
                    type: object
                    description: As a Pod's `affinity.nodeAffinity`.
                    x-kubernetes-preserve-unknown-fields: true
                  resourceClaims:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          description: As for a Pod.
                        resourceClaimTemplateName:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A ResourceClaimTemplate in the run's namespace, from which each Job gets a claim.
                      required:
                      - name
                      - resourceClaimTemplateName
                    maxItems: 8
                    description: Devices for the sandbox container, through dynamic resource allocation.
                  tolerations:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          type: string
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        tolerationSeconds:
                          type: integer
                      description: As for a Pod.
                    maxItems: 32
                    description: As for a Pod.
                  priorityClassName:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: As for a Pod.
                  queueName:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: A Kueue LocalQueue that admits the Jobs.
                  labels:
                    type: object
                    maxProperties: 64
                    description: Added to the Jobs and their Pods.
                    additionalProperties:
                      type: string
                  annotations:
                    type: object
                    maxProperties: 64
                    description: Added to the Jobs and their Pods.
                    additionalProperties:
                      type: string
                description: 'The container in which agent code runs, and where its Pod is scheduled.


                  The embedded engine uses only the limits.'
                default: {}
              resumeFrom:
                type: string
                minLength: 1
                maxLength: 2048
                description: The `status.archive` of an earlier run in this namespace, which this run resumes. Cluster only.
            required:
            - models
            - domains
            x-kubernetes-validations:
            - rule: '''meta'' in self.models && ''task'' in self.models'
              message: models needs both meta and task
            - rule: has(self.budget.usd) || has(self.budget.tokens) || self.models.all(m, self.models[m].name == 'offline')
              message: set budget.usd or budget.tokens; only offline models may run without a budget
            - rule: self.domains.all(d, d.model in self.models && d.model != 'embedding')
              message: a domain's model must be a key of models, other than embedding; add it there
            - rule: '!has(self.agent.models) || self.agent.models.all(m, m in self.models)'
              message: each of agent.models must be a key of models; add it there
            - rule: '!has(self.agent.metaCommand) || !has(self.search.metaAgent.method)'
              message: agent.metaCommand takes the place of search.metaAgent.method; remove one of them
            - rule: '!(has(self.continues) && has(self.agent.fromRun))'
              message: continues and agent.fromRun each name the seed; remove one of them
            - rule: self.domains.exists(d, !d.testOnly)
              message: every domain is testOnly, so nothing guides the search; add one that is not
          status:
            type: object
            properties:
              phase:
                enum:
                - Pending
                - Running
                - Suspended
                - Stalled
                - Succeeded
                - Failed
                type: string
                description: '`Stalled` means that you must fix something, after which the run continues by itself.


                  `Failed` means that the seed cannot be imported.'
                default: Pending
              message:
                type: string
                description: What the run is doing or waiting for.
                default: No operator has seen this run. Is its namespace among the chart's `namespaces`?
              observedGeneration:
                type: integer
                description: The `metadata.generation` that this status reflects.
                default: 0
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                      default: ''
                    observedGeneration:
                      type: integer
                    lastTransitionTime:
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - observedGeneration
                  - lastTransitionTime
                description: '`Complete`, `Stalled`, `Waiting`, `Unproductive`, `Ready` and `Failed`.'
                default: []
              notices:
                type: array
                items:
                  type: string
                description: Things you should know, such as a fault that affects most trials, or a source that has changed.
                default: []
              archive:
                type: string
                description: Where everything about the run is stored. The archive stays when the run is deleted.
              children:
                type: integer
                description: The number of children that have been started.
                default: 0
              inherited:
                type: integer
                description: The number of agents besides the seed that came from the earlier run. They are not children.
              finished:
                type: integer
                description: The number of children that have an outcome.
                default: 0
              outcomes:
                type: object
                description: The number of children with each outcome.
                default: {}
                additionalProperties:
                  type: integer
              best:
                type: object
                properties:
                  generation:
                    type: integer
                    description: The best agent's index.
                  score:
                    type: number
                    description: 'The best agent''s `score`: on validation if the domain has that split, otherwise on train.'
                required:
                - generation
                - score
                description: 'The highest-ranked agent, or the earliest in a tie. A child that changed only the editor beats
                  its parent.


                  The cheaper searches rank by a lower bound on the score. `taskCost` counts in the ranking.'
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
                description: Model spend so far.
                default: {}
              verdict:
                type: object
                properties:
                  result:
                    enum:
                    - Improved
                    - Regressed
                    - Inconclusive
                    - NotTested
                    type: string
                    description: '`Improved` or `Regressed` when the interval excludes 0. `NotTested` without a test split.'
                  seedScore:
                    type: number
                    description: The seed's test score.
                  bestScore:
                    type: number
                    description: The best agent's test score.
                  difference:
                    type: number
                    description: Best minus seed, paired by task.
                  low:
                    type: number
                    description: The lower end of the difference's 95% interval.
                  high:
                    type: number
                    description: The upper end of the difference's 95% interval.
                  seedInvalid:
                    type: number
                    description: The share of the seed's answers that were invalid. If this is high, a gain may come from
                      formatting alone.
                  bestInvalid:
                    type: number
                    description: The share of the best agent's answers that were invalid.
                  seedAlwaysRight:
                    type: number
                    description: With repeats, the share of tasks on which the seed scored 1 every time.
                  bestAlwaysRight:
                    type: number
                    description: With repeats, the share of tasks on which the best agent scored 1 every time.
                  seedPassK:
                    type: array
                    items:
                      type: number
                    description: 'With repeats, the seed''s pass^k for each k from 1 to `repeats`: the chance that k tries
                      of a task all score 1.'
                  bestPassK:
                    type: array
                    items:
                      type: number
                    description: With repeats, the best agent's pass^k for each k from 1 to `repeats`.
                  seedCost:
                    type: object
                    properties:
                      tokens:
                        type: number
                      usd:
                        type: number
                      seconds:
                        type: number
                    required:
                    - tokens
                    - usd
                    - seconds
                    description: What a task cost the seed.
                  bestCost:
                    type: object
                    properties:
                      tokens:
                        type: number
                      usd:
                        type: number
                      seconds:
                        type: number
                    required:
                    - tokens
                    - usd
                    - seconds
                    description: What a task cost the best agent.
                  tasks:
                    type: integer
                    description: The number of test tasks.
                    default: 0
                  units:
                    type: integer
                    description: The number of independent test tasks. Copies of a task count as one, and so do the tasks
                      of a group.
                  convincing:
                    type: boolean
                    description: 'Whether the best agent beats the seed and every control.


                      False while `outdated` is set. Unset in runs of release 0.1.0.'
                  outdated:
                    type: string
                    description: 'Set while the best agent is no longer `generation`, for example after a quarantine.


                      The text names the current best agent.'
                  objections:
                    type: array
                    items:
                      type: string
                    description: Why the verdict is not `convincing`.
                    default: []
                  cautions:
                    type: array
                    items:
                      type: string
                    description: Other reasons to read the result with care.
                    default: []
                  controls:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The control's name.
                        type:
                          enum:
                          - Commonest
                          - Lenient
                          - DoNothing
                          - Flattery
                          - FewShot
                          - Vote
                          - Agent
                          type: string
                          description: The control's type.
                        result:
                          enum:
                          - Improved
                          - Regressed
                          - Inconclusive
                          - NotTested
                          type: string
                          description: 'How the best agent compares with the control, on the domains where the control applies.


                            `NotTested` if the control did not run.'
                        score:
                          type: number
                          description: The control's test score.
                        difference:
                          type: number
                          description: The best agent's test score minus the control's.
                        low:
                          type: number
                          description: The lower end of the difference's 95% interval.
                        high:
                          type: number
                          description: The upper end of the difference's 95% interval.
                        alwaysRight:
                          type: number
                          description: With repeats, the share of tasks on which the control scored 1 every time.
                        cost:
                          type: object
                          properties:
                            tokens:
                              type: number
                            usd:
                              type: number
                            seconds:
                              type: number
                          required:
                          - tokens
                          - usd
                          - seconds
                          description: What a task cost the control.
                        message:
                          type: string
                          description: Why the control did not run, or skipped some domains. For `Vote`, also how many samples
                            it took.
                          default: ''
                      required:
                      - name
                      - type
                      - result
                    description: The best agent against each control.
                    default: []
                  judges:
                    type: array
                    items:
                      type: object
                      properties:
                        domain:
                          type: string
                          description: The domain that the judge grades.
                        role:
                          type: string
                          description: The judge's key in `spec.models`. If there is a `secondJudge`, it grades the verdict's
                            trials.
                        model:
                          type: string
                          description: The name of the judge's model.
                        result:
                          enum:
                          - Agrees
                          - TooSmall
                          - NoBetterThanChance
                          - Unchecked
                          type: string
                          description: '`Agrees` if the interval is above 0.5. `TooSmall` if the ratings cannot tell a good
                            judge from chance.'
                          default: Unchecked
                        agreement:
                          type: number
                          description: 'The chance that the judge scores an approved answer above a rejected one, with ties
                            as half. Chance is 0.5.


                            For a judge that only passes or fails, this is its balanced accuracy. Unset without ratings of
                            both kinds.'
                        low:
                          type: number
                          description: The lower end of the agreement's 95% interval.
                        high:
                          type: number
                          description: The upper end of the agreement's 95% interval.
                        approved:
                          type: integer
                          description: How many answers that people approved were graded.
                          default: 0
                        rejected:
                          type: integer
                          description: How many answers that people rejected were graded.
                          default: 0
                        disagreements:
                          type: string
                          description: The file in the archive that lists the answers on which the judge and people differ.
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
                          description: What the check cost.
                        message:
                          type: string
                          description: The result in words.
                          default: ''
                      required:
                      - domain
                      - role
                      - model
                    description: The models that graded, and how well each agrees with people. Unset if no domain names a
                      judge.
                  repeats:
                    type: integer
                    description: How many times each test task was tried.
                    default: 1
                  generation:
                    type: integer
                    description: The agent that was compared with the seed.
                  children:
                    type: integer
                    description: The number of children that had finished when the verdict was reached.
                  impAtK:
                    type: number
                    description: The paper's imp@k, with k = `children`. It equals `difference`, and is set only if the meta
                      agent was frozen.
                  testLooks:
                    type: integer
                    description: 'How many times the test split has been looked at: once for each agent that a verdict tested,
                      once for each test

                      Evaluation that you applied, and once if test tasks were shown.'
                  domains:
                    type: array
                    items:
                      type: object
                      properties:
                        result:
                          enum:
                          - Improved
                          - Regressed
                          - Inconclusive
                          - NotTested
                          type: string
                          description: '`Improved` or `Regressed` when the interval excludes 0. `NotTested` without a test
                            split.'
                        seedScore:
                          type: number
                          description: The seed's test score.
                        bestScore:
                          type: number
                          description: The best agent's test score.
                        difference:
                          type: number
                          description: Best minus seed, paired by task.
                        low:
                          type: number
                          description: The lower end of the difference's 95% interval.
                        high:
                          type: number
                          description: The upper end of the difference's 95% interval.
                        seedInvalid:
                          type: number
                          description: The share of the seed's answers that were invalid. If this is high, a gain may come
                            from formatting alone.
                        bestInvalid:
                          type: number
                          description: The share of the best agent's answers that were invalid.
                        seedAlwaysRight:
                          type: number
                          description: With repeats, the share of tasks on which the seed scored 1 every time.
                        bestAlwaysRight:
                          type: number
                          description: With repeats, the share of tasks on which the best agent scored 1 every time.
                        seedPassK:
                          type: array
                          items:
                            type: number
                          description: 'With repeats, the seed''s pass^k for each k from 1 to `repeats`: the chance that k
                            tries of a task all score 1.'
                        bestPassK:
                          type: array
                          items:
                            type: number
                          description: With repeats, the best agent's pass^k for each k from 1 to `repeats`.
                        seedCost:
                          type: object
                          properties:
                            tokens:
                              type: number
                            usd:
                              type: number
                            seconds:
                              type: number
                          required:
                          - tokens
                          - usd
                          - seconds
                          description: What a task cost the seed.
                        bestCost:
                          type: object
                          properties:
                            tokens:
                              type: number
                            usd:
                              type: number
                            seconds:
                              type: number
                          required:
                          - tokens
                          - usd
                          - seconds
                          description: What a task cost the best agent.
                        tasks:
                          type: integer
                          description: The number of test tasks.
                          default: 0
                        units:
                          type: integer
                          description: The number of independent test tasks. Copies of a task count as one, and so do the
                            tasks of a group.
                        name:
                          type: string
                          description: The domain.
                        byEnsemble:
                          type: boolean
                          description: Whether the best agent answered with its ensemble.
                          default: false
                      required:
                      - result
                      - name
                    description: The same comparison for each domain.
                    default: []
                  asked:
                    type: string
                    description: 'A digest of the settings that this verdict was reached under.


                      When the settings change, the run reaches a new verdict.'
                required:
                - result
                - generation
                - children
                - testLooks
                description: The comparison of the best agent with the seed on the test split, from the last time that the
                  search ended.
              steered:
                type: array
                items:
                  type: object
                  properties:
                    at:
                      type: string
                      format: date-time
                      description: When the run applied the action.
                    kind:
                      enum:
                      - Hint
                      - Unhint
                      - Quarantine
                      - Release
                      - Add
                      - Patience
                      - Look
                      type: string
                      description: What was done.
                    text:
                      type: string
                      description: The hint, the added edit's name, or the new patience.
                      default: ''
                    agent:
                      type: integer
                      description: The agent that was quarantined or released, or an added edit's parent.
                  required:
                  - at
                  - kind
                description: The newest 200 steering actions that people have taken on the run.
                default: []
              quarantined:
                type: array
                items:
                  type: integer
                description: The agents named in `steering.quarantine`.
                default: []
              steeringSeen:
                type: string
                description: The operator's own bookkeeping for `steered`.
              localSteering:
                type: string
                description: 'Embedded only: the steering last read from the manifest.


                  It tells a change in the manifest from one made with the CLI or the viewer.'
              startedAt:
                type: string
                format: date-time
                description: When an operator first saw the run.
              prepared:
                type: object
                properties:
                  seedCommit:
                    type: string
                  seedTree:
                    type: string
                  seedTaskFiles:
                    type: string
                  seedEditor:
                    type: string
                  editorPaths:
                    type: array
                    items:
                      type: string
                    description: The `agent.editorPaths` in effect, with those of the built-in editor.
                  isText:
                    type: boolean
                    description: 'Set if the seed is a text agent: a prompt with no code of its own, which the worker sends
                      to the model.'
                  agentSource:
                    type: string
                    description: The commit or digest of `agent.source`, or the commit that `agent.fromRun` or `continues`
                      chose.
                  agentFolder:
                    type: string
                    description: 'The folder of a `path` source within its git repository, if any.


                      Paths in an exported patch start at the repository''s root.'
                  added:
                    type: array
                    items:
                      type: string
                    description: Files that your agent lacked, and that were added from the built-in seed.
                    default: []
                  packages:
                    type: object
                    properties:
                      digest:
                        type: string
                        description: The digest of the packed files, as stored in the archive.
                      contents:
                        type: string
                        description: A digest of the packages' own files, which is the same whenever the same ones are installed.
                      request:
                        type: string
                        description: A digest of the spec fields that asked for the packages.
                      python:
                        type: string
                        description: The Python version that the packages need, if any of them is compiled.
                      installed:
                        type: array
                        items:
                          type: string
                        maxItems: 256
                        description: The names and versions of the installed packages, 256 at most.
                    required:
                    - digest
                    - installed
                    description: What `agent.requirements` installed.
                  mounts:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        request:
                          type: string
                          description: A digest of the mount's `source`.
                        digest:
                          type: string
                          description: The digest of the packed files, as stored in the archive. Unset for a volume claim,
                            which is mounted directly.
                        size:
                          type: integer
                          description: The mount's unpacked size in bytes.
                          default: 0
                        file:
                          type: string
                          description: The file's name, if the mount is a single file.
                        subPath:
                          type: string
                          description: The mount's path inside the volume claim.
                        leftOut:
                          type: array
                          items:
                            type: string
                          maxItems: 8
                          description: The first few files that were left out of the mount, because agents may not see them.
                          default: []
                      required:
                      - name
                      - request
                    maxItems: 8
                    description: What `agent.mounts` hold.
                  controls:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        request:
                          type: string
                          description: A digest of the folder's `source`.
                        commit:
                          type: string
                        tree:
                          type: string
                        isText:
                          type: boolean
                          description: Set if it is a prompt with no code of its own.
                      required:
                      - name
                      - request
                      - commit
                      - tree
                      description: 'An agent folder that the user gave in addition to the seed: a baseline or an added edit.'
                    maxItems: 9
                    description: The baselines in `verdict.controls`, and a successor's `agent.source` if it is one, as archived.
                  additions:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        request:
                          type: string
                          description: A digest of the folder's `source`.
                        commit:
                          type: string
                        tree:
                          type: string
                        isText:
                          type: boolean
                          description: Set if it is a prompt with no code of its own.
                      required:
                      - name
                      - request
                      - commit
                      - tree
                      description: 'An agent folder that the user gave in addition to the seed: a baseline or an added edit.'
                    maxItems: 64
                    description: The edits in `steering.add`, as archived.
                  agentSettings:
                    type: string
                    description: A digest of the commands, variables, models, mounts and services that the seed is tried with.
                  domains:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        digest:
                          type: string
                          description: The digest of the tasks, as stored in the archive.
                        source:
                          type: string
                          description: The commit or digest of `data`.
                        code:
                          type: string
                          description: The digest of `code`, as stored in the archive.
                        packages:
                          type: object
                          properties:
                            digest:
                              type: string
                              description: The digest of the packed files, as stored in the archive.
                            contents:
                              type: string
                              description: A digest of the packages' own files, which is the same whenever the same ones are
                                installed.
                            request:
                              type: string
                              description: A digest of the spec fields that asked for the packages.
                            python:
                              type: string
                              description: The Python version that the packages need, if any of them is compiled.
                            installed:
                              type: array
                              items:
                                type: string
                              maxItems: 256
                              description: The names and versions of the installed packages, 256 at most.
                          required:
                          - digest
                          - installed
                          description: What the domain's `requirements` installed.
                        grader:
                          type: array
                          items:
                            type: string
                          description: The commits from the grader's seed to the grader.
                          default: []
                        graderNamed:
                          type: object
                          properties:
                            run:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A run in this namespace. Cluster only.
                            archive:
                              type: string
                              minLength: 1
                              maxLength: 2048
                              description: The `status.archive` of a run in this namespace. Under the embedded engine, the
                                run's output folder.
                            generation:
                              type: integer
                              minimum: 0
                              description: The agent's index. If unset, this run waits for the other run to succeed, and picks
                                an agent by `choose`.
                            choose:
                              enum:
                              - Best
                              - Growth
                              type: string
                              description: '`Best` (the default) picks the highest score. `Growth` picks the agent whose descendants
                                gained most.'
                          x-kubernetes-validations:
                          - rule: has(self.run) != has(self.archive)
                            message: set exactly one of run and archive
                          - rule: '!(has(self.generation) && has(self.choose))'
                            message: set generation or choose, not both
                          description: The value of `grader` that those commits came from.
                        graderSettings:
                          type: object
                          properties:
                            command:
                              type: array
                              items:
                                type: string
                            env:
                              type: object
                              additionalProperties:
                                type: string
                            editorPaths:
                              type: array
                              items:
                                type: string
                          description: The `agent.command`, `agent.env` and `agent.editorPaths` of the grader's own run.
                        grading:
                          type: integer
                          description: How many times `code` or `grader` has changed. After each change, every stored answer
                            is graded again.
                          default: 0
                        sizes:
                          type: object
                          description: The number of tasks in each split.
                          additionalProperties:
                            type: integer
                        weight:
                          type: number
                          description: The domain's weight.
                          default: 1
                        stages:
                          type: array
                          items:
                            type: object
                            properties:
                              tasks:
                                type: integer
                                minimum: 1
                                description: How many tasks of each of train and validation are scored by the end of this
                                  stage. If unset, all of them.
                              scoreAbove:
                                type: number
                                maximum: 1
                                minimum: 0
                                description: An agent continues to the next stage only if its train score is above this.
                              minScore:
                                type: number
                                maximum: 1
                                minimum: 0
                                description: An agent continues to the next stage only if its train score is at least this.
                            x-kubernetes-validations:
                            - rule: '!(has(self.scoreAbove) && has(self.minScore))'
                              message: set scoreAbove or minScore, not both
                          maxItems: 48
                          description: The stages in effect.
                        trainTasks:
                          type: integer
                          description: The most train tasks that an agent is evaluated on, if later stages add only validation
                            tasks.
                        concurrency:
                          type: integer
                          description: The `concurrency` in effect.
                        taskTimeoutSeconds:
                          type: integer
                          description: The `taskTimeoutSeconds` in effect.
                        taskLimits:
                          type: object
                          properties:
                            calls:
                              type: integer
                              minimum: 1
                              description: 'The most model calls. Default: 200, or for a task the domain''s own limit.'
                            usd:
                              type: number
                              exclusiveMinimum: true
                              description: 'The most US dollars. Default: a quarter of the budget for an edit, and a tenth
                                for a task.'
                              minimum: 0
                            tokens:
                              type: integer
                              minimum: 1
                              description: 'The most tokens. Default: a quarter of the budget for an edit, and a tenth for
                                a task.'
                          description: The `taskLimits` in effect.
                        sandboxImage:
                          type: string
                          description: The sandbox image that the domain asks for, by its name in the chart's registry.
                        workerImage:
                          type: string
                          description: The worker image that the domain asks for, by its name in the chart's registry.
                        notes:
                          type: array
                          items:
                            type: string
                          description: What you should know about the data.
                          default: []
                        cautions:
                          type: array
                          items:
                            type: string
                          description: Ways in which the domain's scores could mislead. They become cautions in the verdict.
                        rubric:
                          type: string
                          description: What grading looks for in every answer. Editors read it.
                        judges:
                          type: array
                          items:
                            type: object
                            properties:
                              domain:
                                type: string
                                description: The domain that the judge grades.
                              role:
                                type: string
                                description: The judge's key in `spec.models`. If there is a `secondJudge`, it grades the
                                  verdict's trials.
                              model:
                                type: string
                                description: The name of the judge's model.
                              result:
                                enum:
                                - Agrees
                                - TooSmall
                                - NoBetterThanChance
                                - Unchecked
                                type: string
                                description: '`Agrees` if the interval is above 0.5. `TooSmall` if the ratings cannot tell
                                  a good judge from chance.'
                                default: Unchecked
                              agreement:
                                type: number
                                description: 'The chance that the judge scores an approved answer above a rejected one, with
                                  ties as half. Chance is 0.5.


                                  For a judge that only passes or fails, this is its balanced accuracy. Unset without ratings
                                  of both kinds.'
                              low:
                                type: number
                                description: The lower end of the agreement's 95% interval.
                              high:
                                type: number
                                description: The upper end of the agreement's 95% interval.
                              approved:
                                type: integer
                                description: How many answers that people approved were graded.
                                default: 0
                              rejected:
                                type: integer
                                description: How many answers that people rejected were graded.
                                default: 0
                              disagreements:
                                type: string
                                description: The file in the archive that lists the answers on which the judge and people
                                  differ.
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
                                description: What the check cost.
                              message:
                                type: string
                                description: The result in words.
                                default: ''
                            required:
                            - domain
                            - role
                            - model
                          maxItems: 2
                          description: If a model grades the domain, how well it agrees with people. The second entry is for
                            `secondJudge`.
                        rated:
                          type: string
                          description: The digest of the rated answers on which the judges are checked, as stored in the archive.
                        containers:
                          type: object
                          properties:
                            images:
                              type: integer
                              description: The number of distinct images.
                            sharedVerifiers:
                              type: integer
                              description: The number of tasks that are graded in the agent's own container.
                              default: 0
                            keepingProcesses:
                              type: integer
                              description: The number of those tasks in which the agent's processes keep running during grading.
                              default: 0
                            hostsForAgents:
                              type: array
                              items:
                                type: string
                              description: Every host that `allowHosts.agent` has listed at any time.
                              default: []
                            largest:
                              type: array
                              items:
                                type: array
                                items:
                                  type: object
                                  additionalProperties:
                                    type: string
                              description: The resources of each container, for the tasks that ask for the most of any resource.
                                Admission uses these.
                              default: []
                          required:
                          - images
                          description: Set if the domain's tasks run in containers of their own.
                        takesOneAnswer:
                          type: boolean
                          description: Whether a task is answered with one piece of text. The controls `FewShot` and `Vote`
                            need this.
                        asksOnce:
                          type: boolean
                          description: Whether the agent gets a task's inputs exactly as they are stored, so that equal inputs
                            mean the same task.
                        isConversation:
                          type: boolean
                          description: Set if the domain's tasks have tools or a simulated user.
                        takesPrompt:
                          type: boolean
                          description: For a conversation, whether a text agent can hold it.
                        learnedTestTasks:
                          type: integer
                          description: Tasks that were left out of the test split, because an ancestor of the seed learned
                            from them.
                        freshTestTasks:
                          type: integer
                          description: In a successor, how many test tasks no earlier run has looked at. They come first in
                            the split.
                      required:
                      - name
                      - digest
                      - sizes
                      - stages
                      - concurrency
                      - taskTimeoutSeconds
                      - taskLimits
                      - sandboxImage
                      - workerImage
                    maxItems: 16
                  inheritance:
                    type: object
                    properties:
                      seed:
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
                            description: Set if only that agent's editor was inherited. It has the seed's task agent, and
                              is never a parent.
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
                        description: Which agent the seed was.
                      agents:
                        type: array
                        items:
                          type: object
                          properties:
                            origin:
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
                                  description: Set if only that agent's editor was inherited. It has the seed's task agent,
                                    and is never a parent.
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
                            earlierCommit:
                              type: string
                              description: Its commit in the earlier run.
                            commit:
                              type: string
                              description: Its commit in this run, whose parent is the seed's.
                            tree:
                              type: string
                            taskFiles:
                              type: string
                            editor:
                              type: string
                          required:
                          - origin
                          - earlierCommit
                          - commit
                          - tree
                        maxItems: 8
                        description: The other inherited agents.
                        default: []
                      earlierChildren:
                        type: integer
                        description: How many agents the earlier runs made. Random draws go on from there, so that they are
                          not repeated.
                        default: 0
                      firstSeed:
                        type: string
                        description: The commit of the seed with which the line of runs began.
                      source:
                        type: string
                        description: A digest of `agent.source`, if it was read.
                      hasBaseline:
                        type: boolean
                        description: Set if `agent.source` differs from the seed. The verdict then has it as the control `Production`.
                    required:
                    - seed
                    - firstSeed
                    description: With `continues`, the agents that come from the earlier run.
                  inheritedLooks:
                    type: integer
                    description: How many times the seed's earlier runs looked at any one of these test tasks. Included in
                      `verdict.testLooks`.
                  lostAncestor:
                    type: string
                    description: 'An earlier run that the seed descends from, but whose archive was not found.


                      The rows that it used are unknown.'
                  revision:
                    type: integer
                    description: How many times the run has loaded a changed seed or grader. Scores from an earlier revision
                      are recomputed.
                    default: 0
                  notices:
                    type: array
                    items:
                      type: string
                    maxItems: 64
                    description: Notices from the last time that the sources were read again.
                    default: []
                required:
                - seedCommit
                - domains
                description: The run's inputs, as they were stored in the archive. Once this is set, the run has begun.
              preparedAt:
                type: string
                format: date-time
                description: When the sources were last read.
              localFiles:
                type: string
                description: 'Embedded only: a digest of the files that the manifest names. A restart uses it to detect edits.'
              localArguments:
                type: array
                items:
                  type: string
                description: 'Embedded only: the manifest''s path and the sandbox flags that the run was last started with.'
              prepare:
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
              selection:
                type: object
                properties:
                  child:
                    type: integer
                    description: The child whose parent is being chosen.
                  job:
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
                    default: {}
                  failed:
                    type: array
                    items:
                      type: integer
                    description: The newest agents whose selector failed. They are not asked again.
                    default: []
                  lastFailure:
                    type: string
                    description: Why the last of those selectors failed.
                description: 'How the agents'' own selectors are doing, under `parentSelection: {type: Agent}`.'
                default: {}
              looks:
                type: object
                properties:
                  count:
                    type: integer
                    default: 0
                  counted:
                    type: array
                    items:
                      type: string
                    default: []
                description: The operator's own bookkeeping for `verdict.testLooks`.
                default: {}
            default: {}
        required:
        - spec
        description: Evolves an agent on one or more domains, under a budget, and says whether the gain is real.
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: metadata.name may have 63 characters at most; shorten it
        - rule: '!has(oldSelf.status.prepared) || (self.spec.randomSeed == oldSelf.spec.randomSeed)'
          message: spec.randomSeed cannot change once the run has begun; undo the edit or start a new run
        - rule: '!has(oldSelf.status.prepared) || ((has(self.spec.continues) ? has(oldSelf.spec.continues) && self.spec.continues
            == oldSelf.spec.continues : !has(oldSelf.spec.continues)))'
          message: spec.continues cannot change once the run has begun; undo the edit or start a new run
        - rule: '!has(oldSelf.status.prepared) || ((has(self.spec.search.parentSelection) ? has(oldSelf.spec.search.parentSelection)
            && self.spec.search.parentSelection == oldSelf.spec.search.parentSelection : !has(oldSelf.spec.search.parentSelection))
            && (has(self.spec.search.metaAgent) ? has(oldSelf.spec.search.metaAgent) && self.spec.search.metaAgent == oldSelf.spec.search.metaAgent
            : !has(oldSelf.spec.search.metaAgent)) && (has(self.spec.search.editorSelection) ? has(oldSelf.spec.search.editorSelection)
            && self.spec.search.editorSelection == oldSelf.spec.search.editorSelection : !has(oldSelf.spec.search.editorSelection))
            && (has(self.spec.search.ensemble) ? has(oldSelf.spec.search.ensemble) && self.spec.search.ensemble == oldSelf.spec.search.ensemble
            : !has(oldSelf.spec.search.ensemble)) && (has(self.spec.search.racing) ? has(oldSelf.spec.search.racing) && self.spec.search.racing
            == oldSelf.spec.search.racing : !has(oldSelf.spec.search.racing)) && (has(self.spec.search.screening) ? has(oldSelf.spec.search.screening)
            && self.spec.search.screening == oldSelf.spec.search.screening : !has(oldSelf.spec.search.screening)) && (has(self.spec.search.drafts)
            ? has(oldSelf.spec.search.drafts) && self.spec.search.drafts == oldSelf.spec.search.drafts : !has(oldSelf.spec.search.drafts))
            && (has(self.spec.search.taskCost) ? has(oldSelf.spec.search.taskCost) && self.spec.search.taskCost == oldSelf.spec.search.taskCost
            : !has(oldSelf.spec.search.taskCost)))'
          message: spec.search cannot change but for patience once the run has begun; undo the edit or start a new run
        - rule: '!has(oldSelf.status.prepared) || ((!has(oldSelf.status.best) && oldSelf.status.children == 0) || self.spec.agent
            == oldSelf.spec.agent)'
          message: spec.agent cannot change once the seed is scored; undo the edit or start a new run
        - rule: '!has(oldSelf.status.prepared) || (size(self.spec.models) == size(oldSelf.spec.models) && self.spec.models.all(m,
            m in oldSelf.spec.models && self.spec.models[m].name == oldSelf.spec.models[m].name && self.spec.models[m].parameters
            == oldSelf.spec.models[m].parameters))'
          message: spec.models cannot change but for addresses, keys, prices and limits once the run has begun; undo the edit
            or start a new run
        - rule: '!has(oldSelf.status.prepared) || (size(self.spec.domains) == size(oldSelf.spec.domains) && oldSelf.spec.domains.all(old,
            self.spec.domains.exists(new, (has(new.name) ? has(old.name) && new.name == old.name : !has(old.name)) && (has(new.type)
            ? has(old.type) && new.type == old.type : !has(old.type)) && (has(new.data) ? has(old.data) && new.data == old.data
            : !has(old.data)) && (has(new.taskList) ? has(old.taskList) && new.taskList == old.taskList : !has(old.taskList))
            && (has(new.requirements) ? has(old.requirements) && new.requirements == old.requirements : !has(old.requirements))
            && (has(new.packageIndex) ? has(old.packageIndex) && new.packageIndex == old.packageIndex : !has(old.packageIndex))
            && (has(new.wheels) ? has(old.wheels) && new.wheels == old.wheels : !has(old.wheels)) && (has(new.options) ? has(old.options)
            && new.options == old.options : !has(old.options)) && (has(new.model) ? has(old.model) && new.model == old.model
            : !has(old.model)) && (has(new.weight) ? has(old.weight) && new.weight == old.weight : !has(old.weight)) && (has(new.testOnly)
            ? has(old.testOnly) && new.testOnly == old.testOnly : !has(old.testOnly)) && (has(new.splitSeed) ? has(old.splitSeed)
            && new.splitSeed == old.splitSeed : !has(old.splitSeed)) && (has(new.stages) ? has(old.stages) && new.stages ==
            old.stages : !has(old.stages)) && (has(new.concurrency) ? has(old.concurrency) && new.concurrency == old.concurrency
            : !has(old.concurrency)) && (has(new.tasksPerJob) ? has(old.tasksPerJob) && new.tasksPerJob == old.tasksPerJob
            : !has(old.tasksPerJob)) && (has(new.taskTimeoutSeconds) ? has(old.taskTimeoutSeconds) && new.taskTimeoutSeconds
            == old.taskTimeoutSeconds : !has(old.taskTimeoutSeconds)) && (has(new.taskLimits) ? has(old.taskLimits) && new.taskLimits
            == old.taskLimits : !has(old.taskLimits)))))'
          message: spec.domains cannot change but for code, grader, images, allowHosts, uncheckedTasks and sandbox once the
            run has begun; undo the edit or start a new run
