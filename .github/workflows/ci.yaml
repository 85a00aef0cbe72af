name: ci

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
      - uses: azure/setup-helm@1a275c3b69536ee54be43f2070a358922e12c8d4 # v4.3.1
      - uses: helm/kind-action@ef37e7f390d99f746eb8b610417061a60e82a6cc # v1.14.0
        with:
          install_only: true
          version: v0.32.0 # the action's default is older than hack/cluster accepts
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
      - name: Install a bubblewrap that has --overlay, which Ubuntu's lacks
        run: |
          micromamba create -q -y -p "$RUNNER_TEMP/bubblewrap" -c conda-forge 'bubblewrap>=0.11'
          sudo ln -s "$RUNNER_TEMP/bubblewrap/bin/bwrap" /usr/local/bin/bwrap
      - name: Have AppArmor let it make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run every check, with the cluster tests on kind
        run: .ci/run
        env:
          REQUIRE_CONTAINERS: "1" # the embedded container tests fail where they would be skipped

  macos: # a text agent needs no sandbox, and so no Linux
    runs-on: macos-15
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
      - name: Install as a user would
        run: |
          brew install python@3.12
          python3.12 -m venv .venv
          .venv/bin/pip install . pandas openai pytest pytest-asyncio pytest-timeout pytest-xdist hypothesis
      - name: Evolve prompts
        run: .venv/bin/pytest tests/embedded/test_text_agents.py tests/unit/test_prompts.py

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
      id-token: write # cosign signs as this workflow, with no key
    env:
      # Set these in the repository's variables and secrets. REGISTRY is a host and a path.
      REGISTRY: ${{ vars.REGISTRY }}
      REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
      - uses: azure/setup-helm@1a275c3b69536ee54be43f2070a358922e12c8d4 # v4.3.1
      - name: Check the tag against the version
        run: hack/check-tag "$GITHUB_REF_NAME"
      - uses: docker/setup-qemu-action@96fe6ef7f33517b61c61be40b68a1882f3264fb8 # v4.2.0
      - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2
      - name: Start a builder for both architectures
        run: docker buildx create --use
      - name: Log in
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_PASSWORD"
      - name: Push and sign the images, their SBOMs and the chart
        run: make publish
