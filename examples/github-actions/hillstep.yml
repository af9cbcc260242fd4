# A few ideas each night, and a pull request once they have gained enough. README.md says how to set it up.
name: hillstep

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}
concurrency: hillstep # two at once would each continue the run, and one's trials would be lost

defaults:
  run:
    shell: bash

# Values reach a shell only as variables, never as an expression inside a script.
env:
  HILLSTEP: ${{ vars.HILLSTEP }} # what pip installs, pinned to one commit
  AGENT: claude
  ITERATIONS: 3

jobs:
  research: # runs the agent and its code, so it cannot write to the repository
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    outputs:
      state: ${{ steps.state.outputs.cache-primary-key }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: |
          pip install "$HILLSTEP"
          npm install --global @anthropic-ai/claude-code
      - name: Fetch the run
        id: state
        uses: actions/cache/restore@v5
        with:
          path: runs
          key: hillstep-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: hillstep-
      - name: Try ideas
        timeout-minutes: 100 # leaves time to store the run
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          status=$(hillstep status --json)
          # The checkout has the repository's files. The best idea is in the run's history.
          if [ "$(jq .best <<< "$status")" != null ]; then
            hillstep restore best
          fi
          limit=$(jq --argjson more "$ITERATIONS" '(.trials | length) + $more' <<< "$status")
          hillstep run "agent=$AGENT" "autoresearch.max_iterations=$limit"
      - name: Store the run
        if: always() && steps.state.outcome == 'success'
        uses: actions/cache/save@v5
        with:
          path: runs
          key: ${{ steps.state.outputs.cache-primary-key }}

  publish: # runs no idea, and has no agent's key
    needs: research
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # to find the commit that the changes build on
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "$HILLSTEP"
      - name: Fetch the run
        uses: actions/cache/restore@v5
        with:
          path: runs
          key: ${{ needs.research.outputs.state }}
          fail-on-cache-miss: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: hillstep publish --push
