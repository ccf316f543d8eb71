# Copy this file to .github/workflows in your repository. README.md beside it says what to set.
name: Espalier

on:
  schedule:
    - cron: "17 */4 * * *"
  workflow_dispatch:

# Two jobs at once would start the same issues, and a cancelled one would lose the calls that it was paying for.
concurrency:
  group: espalier
  cancel-in-progress: false

permissions: {}

jobs:
  watch:
    # Each branch has a cache of its own, so a job on another would not know what was started and spent.
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    permissions:
      contents: write
      issues: write
      pull-requests: write
      statuses: write
    steps:
      # A login that was left in a checkout could be read by the agents.
      - uses: actions/checkout@v5
        with:
          path: project
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.ESPALIER_REPOSITORY }}
          ref: ${{ vars.ESPALIER_REF }}
          path: espalier
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false

      - name: Build Espalier
        working-directory: espalier
        run: npm ci

      # Ubuntu forbids the user namespaces that bubblewrap needs. The machine is thrown away after the job.
      - name: Install the sandbox
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap socat
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      # Replace this with what your checks need.
      - name: Install the project's dependencies
        working-directory: project
        run: npm ci

      # A run belongs to the clone with its id. With the same id in every job, each can revise the runs of the last.
      - name: Name the clone
        working-directory: project
        run: git config espalier.id "github-$GITHUB_REPOSITORY_ID"

      - name: Restore the journal
        id: restore
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/espalier
          key: espalier-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: espalier-

      # It stops well before the job's limit, so that unfinished runs are saved for the next job.
      - name: Work on the labelled issues
        working-directory: project
        run: exec node ../espalier/bin/espalier.js watch --once --label espalier --runs 2 --max-usd 50 --max-minutes 200
        env:
          ESPALIER_HOME: ${{ runner.temp }}/espalier
          GH_TOKEN: ${{ secrets.ESPALIER_TOKEN || github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

      - name: Save the journal
        if: always() && steps.restore.outcome == 'success'
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/espalier
          key: ${{ steps.restore.outputs.cache-primary-key }}
